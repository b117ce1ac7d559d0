//go:build unix

package kafka

import "syscall"

// Freeze stops a node's process, as a long pause or a hung machine would. Its port still accepts
// connections, and nothing answers on them until [Cluster.Thaw].
func (c *Cluster) Freeze(id int32) error {
	return c.node(id).process.Load().cmd.Process.Signal(syscall.SIGSTOP)
}

// Thaw lets a frozen node go on.
func (c *Cluster) Thaw(id int32) error {
	return c.node(id).process.Load().cmd.Process.Signal(syscall.SIGCONT)
}
