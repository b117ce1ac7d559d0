package clientconfig

import (
	"path/filepath"
	"strings"
	"testing"
)

// FuzzJAASFile checks that any quoted value is read back exactly, and that no error quotes its input.
func FuzzJAASFile(f *testing.F) {
	for _, seed := range []string{`KafkaClient { M required a="b"; };`, "}; KafkaClient {", "KafkaClient{a /*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
		entries, err := parseJAASFile("Other { M required a=" + quoted + "; }; KafkaClient { M required b=" + quoted +
			"; };")
		if err != nil || len(entries) != 1 || entries[0].options["b"] != text {
			t.Errorf("%q is read as %q, %v", text, entries, err)
		}
		_, err = parseJAASFile(strings.ReplaceAll(text, "b", "hunter2"))
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes its input: %v", err)
		}
	})
}

// FuzzProviders checks that a provider is asked only inside its allowed paths, that what it gives is not
// expanded again, and that text without its variables stays as it is. The provider reads nothing.
func FuzzProviders(f *testing.F) {
	for _, seed := range []string{"${p:/in/a:k}", "x${p:/in/../out:k}${q:k}", "${p:/inner:a:b} ${${p::}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		asked := 0
		declared := providers{"p": withinPaths(setting{value: "/in"}, func(path, _ string) (string, error) {
			asked++
			if clean := filepath.ToSlash(filepath.Clean(path)); !strings.HasPrefix(clean+"/", "/in/") {
				t.Errorf("%s is asked for", path)
			}
			return "${p:/in:again}", nil
		})}
		got, err := declared.expand(setting{key: "k", value: value})
		switch variables := strings.Count(value, "${p:"); {
		case asked > variables:
			t.Errorf("%d variables took %d look-ups", variables, asked)
		case err == nil && asked == 0 && got != strings.TrimSpace(value):
			t.Errorf("%q became %q", value, got)
		}
	})
}
