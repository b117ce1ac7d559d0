// Package cli is the kroute command line. [Run] is its only entry point.
//
// A command is a value (command.go): a name, operands, flags, an effect and a
// function. Run puts the arguments in order (args.go), checks them, and calls
// that function with a session, which holds the flags, the streams and a client
// that has not dialled anything yet. The function makes typed calls and ends in
// one of two ways:
//
//   - A read hands a report and the call's error to session.print.
//   - A write hands its plan to session.apply, which honours --dry-run and
//     --yes, and prints what was done from inside the callback.
//
// A report is a slice for JSON plus a view that draws it as rows (page.go).
// Errors become messages, JSON entries and exit codes in one place (exit.go).
package cli
