// Package render turns a command's answer into a table, TSV or JSON.
//
// A [Report] is a slice for JSON and a view that draws the same facts on a
// [Page], as rows of [Cell] values. Text is escaped when it is drawn, so a name
// from the cluster can never drive a terminal or a spreadsheet. A call's
// failures become [Problem] values, for JSON and for stderr.
package render
