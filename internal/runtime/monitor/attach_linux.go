package monitor

import (
	"io"
	"maps"
	"os"
	"sync"
	"time"
)

// attach gives a client copies of a container's output, and a way to its input, until either of them ends.
func (s *server) attach(a *attach, client *os.File) error {
	c := s.container(a.ID)
	if c == nil {
		return errNotRunning
	}
	files := map[string]*os.File{"terminal": c.stdio.terminal}
	for stream := range c.stdio.outputs {
		theirs, ours, err := pipe()
		if err != nil {
			return err
		}
		defer theirs.Close()
		c.audience.add(ours, stream)
		defer c.audience.remove(ours)
		files[stream] = theirs
	}
	var answer reply
	if a.Stdin && c.Stdin {
		files["stdin"], answer.OwnsStdin = c.stdio.input, c.StdinOnce && !c.TTY
		if answer.OwnsStdin && c.stdinTaken.Swap(true) {
			files["stdin"], answer.OwnsStdin = nil, false
		}
	}
	if err := sendFiles(client, answer, files); err != nil {
		return err
	}
	for stream := range c.stdio.outputs {
		files[stream].Close()
	}
	if answer.OwnsStdin {
		c.stdio.input.Close()
	}
	select {
	case <-c.finished:
	case <-hangUpOf(client):
	}
	return nil
}

// An audience is the pipes of the attached clients, with the stream that each is for.
type audience struct {
	mu       sync.Mutex
	pipes    map[*os.File]string
	deadline time.Time
}

func (a *audience) add(pipe *os.File, stream string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pipes == nil {
		a.pipes = map[*os.File]string{}
	}
	a.pipes[pipe] = stream
	_ = pipe.SetWriteDeadline(a.deadline)
}

func (a *audience) remove(pipe *os.File) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.pipes, pipe)
	pipe.Close()
}

// waitUntil bounds the wait for clients that do not read.
func (a *audience) waitUntil(deadline time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.deadline = deadline
	for pipe := range a.pipes {
		_ = pipe.SetWriteDeadline(deadline)
	}
}

// overhear passes on what is read from a stream. A slow client slows the container down, and misses nothing.
func (a *audience) overhear(stream string, output io.Reader) io.Reader {
	return io.TeeReader(output, broadcast{a, stream})
}

type broadcast struct {
	*audience
	stream string
}

func (b broadcast) Write(data []byte) (int, error) {
	b.mu.Lock()
	pipes := maps.Clone(b.pipes)
	b.mu.Unlock()
	for pipe, stream := range pipes {
		if stream == b.stream {
			_, _ = pipe.Write(data) // The log goes on without a client that has gone.
		}
	}
	return len(data), nil
}
