// Package formats reads and writes the files that users hand to kroute.
//
// A file is accepted whole or not at all, and an [Error] names the line and the
// cause. Parsers get UTF-8 without a byte order mark.
//
// The JSON files of Apache Kafka's tools are reassignment plans, partitions to
// elect and offsets to delete below. All three hold an object with an optional
// "version" and a list of "partitions". Fields that a format does not use are
// ignored, as Apache's tools ignore them, so a reassignment plan also serves an
// election.
package formats
