// Package scenario starts a lab in a known state: an ordinary cluster, or one incident.
//
// Nothing is planted in the brokers. A scenario creates topics, writes records, joins groups and opens
// transactions with real clients, and breaks things with the lab's controls, so that what a tool then
// sees follows from a cause. Its producers and consumers keep running until it is closed.
package scenario
