// Package metrics is Prometheus text, in and out.
//
// It reads the request metrics of Kafka brokers from their endpoints: the lab's, or the JMX exporter's
// with its sample rules, Strimzi's, or no rules at all.
//
// It also writes a cluster's figures, once or as a server. The series are made from the figures as they are
// written, because a registry that gathers half a million series holds them all.
package metrics
