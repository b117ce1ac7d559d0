// Package chaos holds a seeded simulation, in its tests.
//
// Each seed starts a lab under testing/synctest and runs concurrent admin calls
// while brokers stop, crash, hang and change address, roles move, metadata lags,
// replies are lost, a NAT forgets its connections, the link slows, and two brokers'
// addresses are swapped. A seed fixes the calls and the faults; the Go scheduler
// still orders what happens at the same instant. Every answer is checked:
// nothing wrong, nothing missing without an error, no write that is unsafe to
// repeat applied twice, every call back by its deadline, no goroutine left.
//
//	go test ./resolver/internal/chaos -first 17 -seeds 1 -v
//
// runs one seed and shows its faults, calls and attempts.
package chaos
