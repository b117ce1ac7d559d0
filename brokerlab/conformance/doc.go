// Package conformance judges kroute and its lab by real Apache Kafka and by
// clients that other people wrote. It holds tests only, and is a module of its
// own so that those clients stay out of the product's dependencies.
//
// The tests need a JDK (17 or later) and Maven, and fail without them.
// KAFKA_VERSION picks the release. Most tests share one cluster, which starts
// when the first of them asks for it; see main_test.go.
package conformance
