package brokerlab

// wireCoordinators starts the coordinators and registers their handlers.
func (b *broker) wireCoordinators() error { return nil }
