package admin

import (
	"fmt"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
)

// OpTwoPhaseCommit is the operation that came with Kafka 4.1, for which kmsg has no name.
const OpTwoPhaseCommit kmsg.ACLOperation = 15

// Operation is the operation of a rule, as text. Each has a name of its own, also one
// from a later Kafka, so that a rule which was written down can be made again.
type Operation kmsg.ACLOperation

func (o Operation) String() string {
	switch operation := kmsg.ACLOperation(o); {
	case operation == OpTwoPhaseCommit:
		return "TWO_PHASE_COMMIT"
	case operation > OpTwoPhaseCommit:
		return fmt.Sprint("OPERATION_", int(operation))
	default:
		return operation.String()
	}
}

// MarshalText gives the name.
func (o Operation) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads a name in any letter case, with or without its separators.
func (o *Operation) UnmarshalText(text []byte) error {
	plain := strings.NewReplacer("_", "", "-", "", ".", "").Replace
	var known []string
	for operation := kmsg.ACLOperationAll; operation < math.MaxInt8; operation++ {
		name := Operation(operation).String()
		if strings.EqualFold(plain(name), plain(strings.TrimSpace(string(text)))) {
			*o = Operation(operation)
			return nil
		}
		if operation <= OpTwoPhaseCommit {
			known = append(known, strings.ToLower(name))
		}
	}
	return resolver.Invalidf("%q is not one of %s", text, strings.Join(known, ", "))
}
