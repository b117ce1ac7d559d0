package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
)

// countedTrips shows the round trips that the tests count on a lab with a fake clock.
// Those are exact, where a real clock would also count 30 logins' cryptography.
func (b *bench) countedTrips(ctx context.Context) error {
	if !b.wants("counted") {
		return nil
	}
	const module = "github.com/kroute/kroute/"
	logged := regexp.MustCompile(`round trips of (.+): (\d+), at most (\d+)`)
	var errs []error
	for _, c := range []struct{ pkg, test string }{
		{"resolver", "TestRoundTripsOfAColdLag"},
		{"resolver/change", "TestRoundTripsOfAThrottledMove"},
		{"cli", "TestRoundTripsOfManyRules"},
		{"cli", "TestRoundTripsOfEveryWrite"},
	} {
		out, err := exec.CommandContext(ctx, "go", "test", "-count=1", "-v", "-run", c.test, module+c.pkg).
			CombinedOutput()
		counts := logged.FindAllStringSubmatch(string(out), -1)
		for _, count := range counts {
			got, _ := strconv.ParseFloat(count[2], 64) // The pattern admits only digits.
			bound, _ := strconv.ParseFloat(count[3], 64)
			b.add(row{
				table: tripTable, work: "Round trips: " + count[1], server: "lab, fake clock", ours: count[2],
				target: atMost(got, bound, ""),
			})
		}
		if err != nil || len(counts) == 0 {
			errs = append(errs, fmt.Errorf("%s failed or counted nothing:\n%.2000s", c.test, out))
		}
	}
	return errors.Join(errs...)
}
