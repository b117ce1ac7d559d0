package diagnose

// EffectiveMinISR is the number of replicas that must be in sync for a write with acks=all. Like Kafka,
// it lowers min.insync.replicas to the number of replicas. It is [Unknown] if configured is.
func EffectiveMinISR(configured, replicas int) int {
	if configured < 1 {
		return Unknown
	}
	return min(configured, replicas)
}

// UnderMinISR says whether a partition has too few replicas in sync for a write with acks=all.
// configured is its topic's min.insync.replicas, or [Unknown]. The answer does not depend on that if
// every replica is in sync, or none.
func UnderMinISR(configured, replicas, inSync int) Verdict {
	minimum := EffectiveMinISR(configured, replicas)
	switch {
	case inSync == 0 || inSync < minimum:
		return Yes
	case minimum == Unknown && inSync < replicas:
		return CannotTell
	}
	return No
}
