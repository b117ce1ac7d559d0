package diagnose

// Verdict answers a question of yes or no. Kafka leaves things out of its replies without an error, so
// both answers need evidence, and the zero value is [CannotTell].
type Verdict int

// The three answers.
const (
	CannotTell Verdict = iota
	Yes
	No
)

// String gives "yes", "no" or "cannot tell".
func (v Verdict) String() string {
	switch v {
	case Yes:
		return "yes"
	case No:
		return "no"
	}
	return "cannot tell"
}

// MarshalJSON gives true, false or null.
func (v Verdict) MarshalJSON() ([]byte, error) {
	switch v {
	case Yes:
		return []byte("true"), nil
	case No:
		return []byte("false"), nil
	}
	return []byte("null"), nil
}
