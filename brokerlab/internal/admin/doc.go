// Package admin serves the APIs that read or change the cluster's metadata.
//
// A read is answered from the broker's own image, however old that is. A change
// leaves the handler thread and becomes one edit in the controller. Outside
// KRaft mode, the APIs that a ZooKeeper cluster serves on its controller alone
// answer NOT_CONTROLLER on every other broker.
package admin
