// Package formats reads and writes the JSON files of Apache Kafka's tools:
// reassignment plans, partitions to elect and offsets to delete below.
//
// All three hold an object with an optional "version" and a list of
// "partitions". A file is accepted whole or not at all, and an error names the
// line and the cause. Fields that a format does not use are ignored, as
// Apache's tools ignore them, so a reassignment plan also serves an election.
package formats
