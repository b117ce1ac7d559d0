// Package spec reads and writes a [change.Spec] as YAML.
//
// [change.ExportSpec] takes a spec from a cluster, and [change.FromSpec] plans
// to make a cluster as one says. This package is only the file between them.
//
// Reading is strict: files are taken whole or not at all, and an error names the
// file and the line. YAML's types play no part, so a name or a value such as on,
// 007 or 1e3 stays as it was typed.
package spec
