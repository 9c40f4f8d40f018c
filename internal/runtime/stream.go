package runtime

import (
	"context"
	"io"
	"net"
)

// A Streamer is a runtime whose containers a user can talk to. Its methods may be called at any time.
type Streamer interface {
	// ExecStreaming runs a command in a running container, and returns once it has exited and its output is
	// delivered. When ctx ends, the command and the other processes of its session are killed.
	ExecStreaming(ctx context.Context, id string, command []string, streams Streams) (exitCode int, err error)
	// Attach joins a running container's first process, until that exits or ctx ends. The end of Stdin also
	// detaches, unless it closes the container's input.
	Attach(ctx context.Context, id string, streams Streams) error
	// Dial connects to a TCP port on a sandbox's loopback.
	Dial(ctx context.Context, sandboxID string, port uint16) (*net.TCPConn, error)
}

// Streams are a user's ends of a process's standard files. Any may be nil. Stdin and Resize are read to their ends,
// which may be after the call has returned.
type Streams struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// TTY gives a new command a terminal, all of whose output goes to Stdout.
	TTY    bool
	Resize <-chan TerminalSize
}

// TerminalSize is in characters.
type TerminalSize struct{ Width, Height uint16 }
