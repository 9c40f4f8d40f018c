package etcdtest

import (
	"net"
	"sync"
	"testing"
)

// Link is a TCP proxy on loopback that can go silent, as a broken network does: it holds back all data and closes
// nothing.
type Link struct {
	// Address leads to the target.
	Address string

	mu   sync.Mutex
	open chan struct{} // closed while data may pass
}

// NewLink returns a link that lasts as long as the test.
func NewLink(t testing.TB, target string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &Link{Address: listener.Addr().String(), open: make(chan struct{})}
	l.Heal()
	t.Cleanup(func() {
		listener.Close()
		l.Heal()
	})
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			go l.pass(near, far)
			go l.pass(far, near)
		}
	}()
	return l
}

// Cut holds back all data.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.open:
		l.open = make(chan struct{})
	default:
	}
}

// Heal lets data pass, and also delivers what was held back.
func (l *Link) Heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.open:
	default:
		close(l.open)
	}
}

func (l *Link) pass(from, to net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		size, readErr := from.Read(buffer)
		l.mu.Lock()
		open := l.open
		l.mu.Unlock()
		<-open
		if _, err := to.Write(buffer[:size]); err != nil || readErr != nil {
			return
		}
	}
}
