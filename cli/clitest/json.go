package clitest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

func checkJSON(ts *testscript.TestScript, neg bool, args []string) {
	if len(args) != 2 {
		ts.Fatalf("usage: [!] json PATH VALUE")
	}
	ts.Check(compareJSON(ts.ReadFile("stdout"), args[0], args[1], !neg))
}

// compareJSON fails on a path that leads nowhere, whether or not equal is set.
func compareJSON(document, path, value string, equal bool) error {
	got, err := lookUp(json.RawMessage(strings.TrimSpace(document)), strings.Split(path, "."))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	var text string
	isText := got[0] == '"' && json.Unmarshal(got, &text) == nil
	if (string(got) == value || isText && text == value) != equal {
		return fmt.Errorf("%s is %s", path, got)
	}
	return nil
}

func lookUp(value json.RawMessage, path []string) (json.RawMessage, error) {
	if len(path) == 0 {
		return value, nil
	}
	if !bytes.HasPrefix(value, []byte("[")) {
		var object map[string]json.RawMessage
		if err := json.Unmarshal(value, &object); err != nil {
			return nil, err
		}
		if field, ok := object[path[0]]; ok {
			return lookUp(field, path[1:])
		}
		return nil, fmt.Errorf("no key %q in %s", path[0], value)
	}
	var list []json.RawMessage
	err := json.Unmarshal(value, &list)
	switch i, notIndex := strconv.Atoi(path[0]); {
	case err != nil:
		return nil, err
	case path[0] == "#":
		return json.Marshal(len(list))
	case path[0] == "*":
		for i := range list {
			if list[i], err = lookUp(list[i], path[1:]); err != nil {
				return nil, err
			}
		}
		return json.Marshal(list)
	case notIndex != nil || i < 0 || i >= len(list):
		return nil, fmt.Errorf("no element %s among %d", path[0], len(list))
	default:
		return lookUp(list[i], path[1:])
	}
}
