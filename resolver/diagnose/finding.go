package diagnose

// Cause names the kind of a finding. Its values are stable, lower-case and hyphenated, so that scripts
// can match on them.
type Cause string

// Finding is one conclusion and the facts that led to it. Its text holds names as the cluster gave
// them, so escape control characters before writing it to a terminal.
type Finding struct {
	Cause Cause `json:"cause"`
	// Subject is what the finding is about: a group's id, "broker 2", "orders/3".
	Subject string `json:"subject"`
	// Summary is the conclusion, in one sentence.
	Summary string `json:"summary"`
	// Evidence lists the observations behind the conclusion.
	Evidence []string `json:"evidence"`
	// Next is a shell command that looks closer or repairs, built by [Command]. It leaves out the flags
	// that name the cluster, and is empty where no command helps.
	Next string `json:"next,omitempty"`
}
