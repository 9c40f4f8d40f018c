package apiserver

import (
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
)

const (
	// TransferTimeout must be the HTTP server's limit for reading a request and for writing its answer. Without it a
	// client that stalls keeps its seat for ever, and needs no credentials to keep a connection.
	TransferTimeout = 2 * requestTimeout
	// watchPatience is how long the client of a watch may at least take nothing. At most it is twice that.
	watchPatience = time.Minute
)

// limitTransfer fails the reads and writes of a request after a time, or never for zero.
func limitTransfer(w http.ResponseWriter, limit time.Duration) {
	var deadline time.Time
	if limit != 0 {
		deadline = time.Now().Add(limit)
	}
	control := http.NewResponseController(w)
	_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline) // they fail only where there is no connection
}

// allowLongRunning lifts TransferTimeout for the watches and streams that have been authorized.
func allowLongRunning(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info := infoOf(r)
		if IsLongRunning(info) {
			limitTransfer(w, 0)
		}
		if info.Verb == "watch" {
			guard := guardAgainstStalls(w, watchPatience)
			defer guard.stop()
			w = guard
		}
		next.ServeHTTP(w, r)
	})
}

// A stallGuard cuts off an answer when one write does not end. A write deadline would do so between writes too, and
// costs too much to move for each event.
type stallGuard struct {
	*respond.Observed
	steps atomic.Uint64 // odd during a write

	mu    sync.Mutex
	timer *time.Timer // nil once the writer may not be touched
}

func guardAgainstStalls(w http.ResponseWriter, patience time.Duration) *stallGuard {
	g := &stallGuard{Observed: respond.Observe(w)}
	var before uint64
	g.mu.Lock()
	defer g.mu.Unlock()
	g.timer = time.AfterFunc(patience, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		switch steps := g.steps.Load(); {
		case g.timer == nil:
		case steps%2 == 1 && steps == before:
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now()) // it fails only on a closed connection
		default:
			before = steps
			g.timer.Reset(patience)
		}
	})
	return g
}

func (g *stallGuard) stop() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.timer.Stop()
	g.timer = nil
}

func (g *stallGuard) Write(data []byte) (int, error) {
	g.steps.Add(1)
	defer g.steps.Add(1)
	return g.Observed.Write(data)
}

func (g *stallGuard) Flush() { _ = g.FlushError() }

func (g *stallGuard) FlushError() error {
	g.steps.Add(1)
	defer g.steps.Add(1)
	return g.Observed.FlushError()
}
