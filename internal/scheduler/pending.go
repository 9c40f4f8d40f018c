package scheduler

import (
	"container/heap"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// candidate is a pod that is ours to place, from when it appears until it is seen bound.
type candidate struct {
	pod     *scheduling.Pod
	profile *profile
	state   state
	turn    uint64 // among equal priorities, the lowest goes first
	index   int    // in the heap, while due

	objectors  []*plugin           // those that turned it away last time
	causes     []scheduling.Change // the only reasons for which it is due again; nil means that it is due regardless
	failures   int
	rejectedAt time.Time
	nominated  string
	victims    []types.UID // being evicted for it
	binding    *binding
}

type state int

const (
	busy       state = iota // in an attempt, or being bound
	due                     // waiting for its turn
	parked                  // waiting for a change
	backingOff              // waiting for a timer
)

// pending holds all candidates, and hands out those that are due by priority.
type pending struct {
	all    map[types.UID]*candidate
	parked map[*candidate]struct{}
	// doubtful are due because of changes that may have been undone by the time their turn comes.
	doubtful map[*candidate]struct{}
	due      dueHeap
	turns    uint64
}

func newPending() pending {
	return pending{all: map[types.UID]*candidate{}, parked: map[*candidate]struct{}{}, doubtful: map[*candidate]struct{}{}}
}

func (p *pending) add(c *candidate) {
	p.all[c.pod.UID] = c
	p.sendToBack(c)
	p.activate(c)
}

func (p *pending) remove(c *candidate) {
	p.move(c, busy)
	delete(p.all, c.pod.UID)
}

func (p *pending) sendToBack(c *candidate) {
	p.turns++
	c.turn = p.turns
}

// activate makes a candidate due: regardless, or only for as long as one of the causes holds.
func (p *pending) activate(c *candidate, causes ...scheduling.Change) {
	p.move(c, due)
	if c.causes = causes; causes != nil {
		p.doubtful[c] = struct{}{}
	}
}

// next returns nil if none is due.
func (p *pending) next() *candidate {
	if len(p.due) == 0 {
		return nil
	}
	c := p.due[0]
	p.move(c, busy)
	return c
}

func (p *pending) move(c *candidate, to state) {
	switch c.state {
	case due:
		heap.Remove(&p.due, c.index)
		delete(p.doubtful, c)
	case parked:
		delete(p.parked, c)
	}
	switch c.state = to; to {
	case due:
		heap.Push(&p.due, c)
	case parked:
		p.parked[c] = struct{}{}
	}
}

type dueHeap []*candidate

func (h dueHeap) Len() int { return len(h) }

func (h dueHeap) Less(i, j int) bool {
	if a, b := h[i].pod.Priority(), h[j].pod.Priority(); a != b {
		return a > b
	}
	return h[i].turn < h[j].turn
}

func (h dueHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *dueHeap) Push(item any) {
	c := item.(*candidate)
	c.index = len(*h)
	*h = append(*h, c)
}

func (h *dueHeap) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return c
}
