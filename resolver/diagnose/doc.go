// Package diagnose turns facts about a cluster into findings and plans.
//
// Every function here is pure: it sends no request, reads no clock and gives the same answer for the
// same facts. The caller gathers the facts, usually with package admin, and shows the result. A
// [Finding] names a cause, carries the evidence for it and proposes the next command. Where the facts
// do not settle a question, the finding says so instead of guessing, and a healthy cluster gets none.
package diagnose
