package pinnacetest

import (
	"io"
	"sync"
	"testing"
)

// testLog writes to a test's log until the test ends. A fork keeps its origin's logger, and may outlive that test.
type testLog struct {
	mu  sync.Mutex
	out io.Writer
}

func newLog(t testing.TB) *testLog {
	log := &testLog{out: t.Output()}
	t.Cleanup(func() {
		log.mu.Lock()
		defer log.mu.Unlock()
		log.out = io.Discard
	})
	return log
}

func (l *testLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.out.Write(line)
}
