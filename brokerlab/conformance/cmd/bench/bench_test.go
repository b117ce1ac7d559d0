package main

import (
	"context"
	"io"
	"math"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func answering(name, line string, takes time.Duration) entrant {
	return entrant{name: name, call: func(context.Context) (outcome, error) {
		time.Sleep(takes)
		return outcome{answer: func(d *digest) {
			time.Sleep(time.Second)
			d.addf("%s", line)
		}}, nil
	}}
}

func TestRaceTimesTheCallAndChecksTheAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		quick, slow := answering("quick", "same", time.Millisecond), answering("slow", "same", 3*time.Millisecond)
		scores, err := race(t.Context(), 0, digest{}, quick, slow)
		if err != nil || scores[0].elapsed != time.Millisecond || scores[1].elapsed != 3*time.Millisecond {
			t.Errorf("got %+v, %v", scores, err)
		}
		_, err = race(t.Context(), 0, digest{}, quick, answering("odd", "other", 0))
		if err == nil || !strings.HasPrefix(err.Error(), "odd:") {
			t.Errorf("a different answer gave %v", err)
		}
		if _, err := race(t.Context(), 0, dataset{topics: 2, partitions: 1}.wantLag(1), quick, slow); err == nil {
			t.Error("two clients that agree on a wrong answer passed")
		}
	})
}

func TestMissesAreCounted(t *testing.T) {
	r := report{measured: []row{
		{target: atLeast(2.5, 2.5, "×")}, {target: atMost(3, 3, "")}, {},
		{target: atLeast(2.49, 2.5, "×")}, {target: atMost(4, 3, "")}, {target: atLeast(math.NaN(), 1, "×")},
	}}
	var out strings.Builder
	if r.print(&out); r.missed() != 3 || strings.Count(out.String(), "**missed**") != 3 {
		t.Errorf("%d missed in:\n%s", r.missed(), &out)
	}
}

func TestRelayDelaysPipelinedWritesOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, src := net.Pipe()
		dst, server := net.Pipe()
		go relay(dst, src, time.Second)
		began := time.Now()
		for _, request := range []string{"a", "b", "c"} {
			if _, err := io.WriteString(client, request); err != nil {
				t.Fatal(err)
			}
		}
		client.Close()
		if got, err := io.ReadAll(server); string(got) != "abc" || err != nil || time.Since(began) != time.Second {
			t.Errorf("got %q, %v after %v", got, err, time.Since(began))
		}
	})
}
