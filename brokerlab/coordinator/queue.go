package coordinator

import "sync"

// A queue is an unbounded list of jobs for one goroutine. Urgent jobs go first.
type queue struct {
	mu             sync.Mutex
	ready          sync.Cond
	urgent, normal []func()
	closed         bool
}

func newQueue() *queue {
	q := new(queue)
	q.ready.L = &q.mu
	return q
}

// push adds a job, unless the queue is closed.
func (q *queue) push(job func()) bool       { return q.add(&q.normal, job) }
func (q *queue) pushUrgent(job func()) bool { return q.add(&q.urgent, job) }

func (q *queue) add(list *[]func(), job func()) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	*list = append(*list, job)
	q.ready.Signal()
	return true
}

// run does the jobs until the queue is closed and empty.
func (q *queue) run() {
	for job := q.next(); job != nil; job = q.next() {
		job()
	}
}

func (q *queue) next() func() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.urgent)+len(q.normal) == 0 {
		if q.closed {
			return nil
		}
		q.ready.Wait()
	}
	list := &q.normal
	if len(q.urgent) > 0 {
		list = &q.urgent
	}
	return shift(list)
}

// shift removes and returns a list's first element. The last one leaves its
// slot behind, so that a list which is mostly short is not allocated again.
func shift[T any](list *[]T) T {
	first := (*list)[0]
	clear((*list)[:1])
	if len(*list) == 1 {
		*list = (*list)[:0]
	} else {
		*list = (*list)[1:]
	}
	return first
}

func (q *queue) len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.urgent) + len(q.normal)
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.ready.Signal()
}
