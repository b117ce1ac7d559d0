package resolver

import "slices"

// preferredIndex is the place among s.brokers of the one to ask first.
func (r *Resolver) preferredIndex(s *Snapshot) int {
	if addr := r.preferred.Load(); addr != nil {
		return max(0, slices.Index(s.brokers, s.at(*addr)))
	}
	return 0
}

// preferIfFirst prefers addr unless another address is preferred, and reports whether
// it now is. So the first requests of a client all go to one seed, and to one cluster.
func (r *Resolver) preferIfFirst(addr string) bool {
	r.preferred.CompareAndSwap(nil, &addr)
	r.noteContact()
	preferred := r.preferred.Load()
	return preferred == nil || *preferred == addr
}

// stopPreferring undoes preferIfFirst.
func (r *Resolver) stopPreferring(addr string) {
	if preferred := r.preferred.Load(); preferred != nil && *preferred == addr {
		r.preferred.CompareAndSwap(preferred, nil)
	}
}

// preferNext sends the next request for any broker to another one, in case the
// last one asked has stale metadata.
func (r *Resolver) preferNext() {
	s, preferred := r.Snapshot(), r.preferred.Load()
	if preferred != nil && len(s.brokers) > 0 {
		// After a seed that is no broker's address, whose index is -1, comes the first broker.
		next := s.brokers[(slices.Index(s.brokers, s.at(*preferred))+1)%len(s.brokers)]
		r.preferred.CompareAndSwap(preferred, &next.Addr)
	}
}

// candidates lists the addresses that may serve a read, best first. The seeds
// come last, which is how a client finds a cluster whose brokers all moved.
func (r *Resolver) candidates() []string {
	s := r.Snapshot()
	addrs := make([]string, 0, 1+len(s.brokers)+len(r.cfg.seeds()))
	add := func(addr string) {
		if !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	if preferred := r.preferred.Load(); preferred != nil && !slices.Contains(s.suspects, s.at(*preferred).ID) {
		add(*preferred)
	}
	start := r.preferredIndex(s)
	for _, suspect := range []bool{false, true} {
		for i := range s.brokers {
			if b := s.brokers[(start+i)%len(s.brokers)]; slices.Contains(s.suspects, b.ID) == suspect {
				add(b.Addr)
			}
		}
	}
	for _, seed := range r.cfg.seeds() {
		add(seed)
	}
	return addrs
}

// silence says how each address stands, for a caller whose deadline passed
// while a shared look-up was still trying them.
func (r *Resolver) silence(deadline error) error {
	var each addressErrors
	for _, addr := range r.candidates() {
		if failure := r.pool.Trouble(addr, deadline); failure != nil {
			each = append(each, r.cfg.publicError(addr, failure))
		}
	}
	if len(each) == 0 {
		return deadline
	}
	return each
}
