// Package clitest runs the command line's test scripts, the txtar files in
// cli/testdata, on the lab or on real Kafka. It serves kroute's own tests, and
// is not internal only because the conformance module needs it.
//
// Scripts are written for [testscript], and run in parallel on brokers 1 to 3.
// Real Kafka is shared, so every name in a script begins with $ID, and no
// script asserts on all topics or groups. $KROUTE_BOOTSTRAP_SERVER names the
// cluster, and $BROKER1 to $BROKER3 are its addresses.
//
// Conditions: [lab], [kafka], [zookeeper], and [kafka:4.2] for that release or later.
//
// Running kroute. After a write, the script goes on only when every broker has
// learned the cluster's metadata. All JSON must pass [CheckSpelling].
//
//	[!] kroute ARGS…                     it must succeed, or fail
//	exits CODE kroute ARGS…              it must exit with CODE
//	[!] until REGEXP kroute ARGS…        repeat until it succeeds and stdout matches, or does not
//	until-json PATH VALUE kroute ARGS…   repeat, with -o json, until the json check holds
//	[!] harmless kroute ARGS…            it must succeed and send no write, as seen on the wire
//	guard [-no-question] kroute ARGS…    a write sends nothing with --dry-run in each position, with
//	                                     --read-only, or (if it has --yes) without that
//
// Checking the last stdout:
//
//	[!] json PATH VALUE    PATH is like results.0.lag, 'errors.#' or results.*.topic;
//	                       VALUE is compact JSON, or a string without its quotes
//	capture NAME REGEXP    set $NAME to the first group of the match
//
// Preparing the cluster, with franz-go and not with kroute:
//
//	topic NAME PARTITIONS REPLICAS [KEY=VALUE…]
//	produce TOPIC COUNT…                  a count for each partition
//	fill TOPIC MEGABYTES                  bulk, in partition 0
//	commit GROUP TOPIC OFFSET…            for each partition: 5, 5:metadata or - for none
//	consumer [-848|-share] GROUP TOPIC    a live member that commits nothing
//	stop-consumers
//	transaction ID TOPIC PARTITION        write one record and leave the transaction open
//	settle                                wait for every broker to learn the metadata
//	expand FILE…                          replace variables such as $ID in the files
//	dead-address NAME                     set $NAME to an address that refuses connections
//	[kafka] apache TOOL ARGS…             run, say, kafka-topics against the cluster
//
// A [Target] may add more. The lab's are in cli/script_test.go.
package clitest
