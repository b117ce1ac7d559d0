// Package kafka runs real Apache Kafka on loopback, without Docker.
//
// [Install] resolves a release's Maven artifacts once into the user's cache
// directory. The [Distribution] that it returns runs Apache's tools and Java
// programs. [Start] runs a [Cluster] from it: combined broker and controller
// nodes in KRaft mode from 4.0 on, brokers with one ZooKeeper before that.
//
// Every JVM starts through a launcher that halts when its parent is gone, so
// none outlives a test that panics, times out or is killed.
package kafka
