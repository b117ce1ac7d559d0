package brokerlab

// FirstController is the id of the first dedicated controller, with the others following.
const FirstController int32 = 1001

const maxControllers = 9

// ControllerAddrs returns the host:port of each dedicated controller, in order of id.
func (l *Lab) ControllerAddrs() []string { return addrsOf(l.voters) }

func (n *node) isVoter() bool { return n.id >= FirstController }
