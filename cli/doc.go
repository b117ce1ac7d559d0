// Package cli is the kroute command line: [Run], and the list of commands.
//
// A command parses its flags into an options struct, calls the library, and
// renders. The commands are in internal/cmd, one package for each family. They
// run in the frame of internal/app, draw with internal/render, and read users'
// files with internal/formats.
package cli
