// Package brokerlab runs a Kafka cluster inside a Go process, built the way
// Kafka is built, so that it fails the way Kafka fails.
//
// Each broker has Kafka's request pipeline, its own logs, and its own copy of
// the cluster's metadata, which can lag. Followers fetch from leaders, a
// controller elects them, and groups and transactions live in replicated
// internal topics. Tests therefore set up causes, such as a stopped broker or a
// paused follower, and the errors and metrics follow. [Lab.Inject] covers what
// has no cause to set up, and [Lab.Journal] shows who asked which broker what.
//
// A control such as [Lab.StopBroker] returns once every broker has applied the
// change, except those that hang or whose metadata is delayed. After a change
// made by a client, [Lab.Settle] waits for the same.
//
// The lab is a tool for tests and teaching. It listens on loopback unless told
// otherwise, and keeps its data in memory. Package labtest starts one for a test,
// which can then use [Lab.Produce], [Lab.Records] and [Lab.AwaitConsumed] without a client.
package brokerlab
