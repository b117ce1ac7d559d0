// Package metrics is Prometheus text, in and out.
//
// It reads the request metrics of Kafka brokers from their endpoints: the lab's, or the JMX exporter's
// with its sample rules, Strimzi's, or no rules at all.
package metrics
