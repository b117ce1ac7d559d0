// Package chaos holds two seeded simulations, in its tests.
//
// Each seed starts a lab under testing/synctest and runs concurrent callers
// while brokers stop, crash, hang and change address, roles move, metadata lags,
// replies are lost, a NAT forgets its connections, the link slows, and two brokers'
// addresses are swapped. A seed fixes the calls and the faults; the Go scheduler
// still orders what happens at the same instant. Every call must be back by its
// deadline, and no goroutine may be left.
//
// TestTypedCalls makes single admin calls: nothing may be wrong, or missing without
// an error, and no write that is unsafe to repeat may be applied twice.
//
// TestOperations applies and undoes plans and specs, moves replicas under throttles
// from two machines, and asks for verdicts. All that a plan tells its user becomes a
// claim about a fact, such as a config's value. Afterwards the claims, the throttles
// and the verdicts are held against every state that the lab has been in.
//
//	go test ./resolver/internal/chaos -run TestOperations -first 17 -seeds 1 -v
//
// runs one seed and shows its faults, calls and attempts.
package chaos
