// Package human spells quantities and suggests names, as kroute's risks,
// findings and tables do. It lets a program word its own messages to match.
package human
