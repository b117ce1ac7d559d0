package human_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kroute/kroute/resolver/human"
)

// FuzzDuration checks that a duration agrees with Go's own reading, and that what is shown can be typed.
func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"1h30m", "1.5s 7 ms", "15250w1d23h", "0.000001ms"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := human.ParseDuration(text)
		if err != nil {
			return
		}
		// Go rounds each fraction down.
		slack := time.Duration(strings.Count(text, "."))
		if want, err := time.ParseDuration(text); got < 0 || err == nil && (got-want).Abs() > slack {
			t.Errorf("%q is %v, and Go reads %v", text, got, want)
		}
		shown, err := human.ParseDuration(human.Duration(got))
		if err != nil || shown > got || got-shown > max(got/24, time.Millisecond) {
			t.Errorf("%v is shown as %s, which is %v, %v", got, human.Duration(got), shown, err)
		}
	})
}

// FuzzSize checks that sizes add up exactly, and that a sum which does not fit is refused.
func FuzzSize(f *testing.F) {
	f.Add("50GiB", "1.5 MB")
	f.Add("8388607TiB", "1tib")
	f.Fuzz(func(t *testing.T, first, second string) {
		a, firstErr := human.ParseSize(first)
		b, secondErr := human.ParseSize(second)
		if firstErr != nil || secondErr != nil {
			return
		}
		if again, err := human.ParseSize(fmt.Sprint(a, "B")); a < 0 || again != a || err != nil {
			t.Errorf("%q is %d, and that is read as %d, %v", first, a, again, err)
		}
		sum, err := human.ParseSize(first + second)
		if fits := a+b >= 0; fits != (err == nil) || fits && sum != a+b {
			t.Errorf("%q and %q are %d and %d, and together %d, %v", first, second, a, b, sum, err)
		}
	})
}
