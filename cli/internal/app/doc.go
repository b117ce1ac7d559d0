// Package app is the frame of the command line: arguments, help, completion,
// deadlines, exit codes, and the gate through which every write passes.
//
// A [Command] is a value. Its flags are bound to an options struct of its own,
// and it runs in phases, so that no context is alive while a person is waited for:
//
//  1. Parse checks the options and reads files, stdin and passwords. It has no
//     context, and the clock has not started.
//  2. A read's Run calls the library once and hands a report to [Session.Print].
//     A write's Plan calls the library once and returns a [Write].
//  3. For a write, the frame shows the plan, asks, applies it under a new
//     context, saves the undo, and prints the result.
//
// Errors become messages, JSON entries and exit codes in one place, exit.go.
package app
