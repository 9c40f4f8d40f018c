package store

import "sync"

// progress is the revision that subscribers have heard of.
type progress struct {
	mu       sync.Mutex
	revision int64
	waiting  map[int64]chan struct{}
}

// reached returns a channel that closes once a revision has been heard of.
func (p *progress) reached(revision int64) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	signal := p.waiting[revision]
	if signal != nil {
		return signal
	}
	if signal = make(chan struct{}); revision <= p.revision {
		close(signal)
	} else {
		p.waiting[revision] = signal
	}
	return signal
}

func (p *progress) advance(revision int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.revision = revision
	for awaited, signal := range p.waiting {
		if awaited <= revision {
			close(signal)
			delete(p.waiting, awaited)
		}
	}
}
