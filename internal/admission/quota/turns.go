package quota

import "sync"

// turns is a lock for each namespace, kept only while it is wanted. The zero value is ready.
type turns struct {
	mu    sync.Mutex
	lines map[string]*line
}

type line struct {
	sync.Mutex
	length int // guarded by turns.mu
}

// take waits for a namespace's turn.
func (t *turns) take(namespace string) (end func()) {
	l := t.join(namespace)
	l.Lock()
	return func() {
		l.Unlock()
		t.mu.Lock()
		defer t.mu.Unlock()
		if l.length--; l.length == 0 {
			delete(t.lines, namespace)
		}
	}
}

func (t *turns) join(namespace string) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lines == nil {
		t.lines = map[string]*line{}
	}
	if t.lines[namespace] == nil {
		t.lines[namespace] = &line{}
	}
	t.lines[namespace].length++
	return t.lines[namespace]
}
