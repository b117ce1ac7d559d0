package labhttp

import (
	"reflect"
	"strings"
	"testing"
)

// FuzzFaultRequest checks that what is accepted is in range, and that an injected fault is shown with
// arguments that give the same fault. It applies none.
func FuzzFaultRequest(f *testing.F) {
	f.Add("inject", "api=produce api=Fetch topic=t partition=1 count=2 delay=5ms code=6 after=true")
	f.Add("inject", "broker=1 client=a=b group=g drop=1")
	f.Add("size-disk", "1 /a 100 10")
	f.Add("slow-stage", "2 send 1h")
	f.Fuzz(func(t *testing.T, name, operands string) {
		fault, args, err := FaultRequest{Fault: name, Args: strings.Split(operands, " ")}.parse()
		if err != nil {
			return
		}
		if min(args.broker, args.partition) < 0 || min(args.total, args.taken) < 0 ||
			min(args.delay, args.injected.Delay) < 0 || max(args.delay, args.injected.Delay) > maxDelay {
			t.Errorf("%+v is out of range", args)
		}
		if fault.Operands != keysAndValues {
			return
		}
		shown := spellInjected(args.injected)
		if again, err := parseInjected(shown); err != nil || !reflect.DeepEqual(again, args.injected) {
			t.Errorf("%+v is shown as %q, which is %+v, %v", args.injected, shown, again, err)
		}
	})
}
