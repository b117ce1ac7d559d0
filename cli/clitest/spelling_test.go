package clitest

import "testing"

func TestCheckSpelling(t *testing.T) {
	for results, good := range map[string]bool{
		`{"last_timestamp":1790000000000,"behind_seconds":0.5,"leader":null,"value":""}`: true,

		`{"last_write":1790000000000}`:              false,
		`{"last_fetch":"2026-03-01T09:00:00Z"}`:     false,
		`{"last_timestamp":"2026-03-01T09:00:00Z"}`: false,
		`{"last_timestamp":-1}`:                     false,
		`{"wait_ms":null}`:                          false,
		`{"lags":[3,-1]}`:                           false,
		`{"owner":""}`:                              false,
		`{"error":"x"},{}`:                          false,
	} {
		if err := CheckSpelling(`{"complete":true,"results":[` + results + `]}`); (err == nil) != good {
			t.Errorf("%s: %v", results, err)
		}
	}
}
