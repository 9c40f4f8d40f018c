package oci

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
)

const (
	// firstSizeTimeout is how long a command waits to learn the size of its terminal, which a client need not tell.
	firstSizeTimeout = 250 * time.Millisecond
	// outputTimeout bounds the wait for more output after an exit, since other processes may hold the files open.
	outputTimeout = 2 * time.Second
	// maxPipeBytes is the most that a pipe can hold.
	maxPipeBytes = 1 << 20
)

func (n *node) ExecStreaming(ctx context.Context, id string, command []string, streams runtime.Streams) (int, error) {
	c, err := n.container(id)
	if err != nil {
		return 0, err
	}
	run := monitor.Run{ID: id, Command: command, Stdin: streams.Stdin != nil, TTY: streams.TTY}
	if streams.TTY && streams.Resize != nil {
		select {
		case size := <-streams.Resize:
			run.Size = monitor.Size(size)
		case <-time.After(firstSizeTimeout):
		}
	}
	session, err := c.sandbox.monitor.Run(ctx, run)
	if err != nil {
		return 0, err
	}
	return relay(ctx, session, streams)
}

func (n *node) Attach(ctx context.Context, id string, streams runtime.Streams) error {
	c, err := n.container(id)
	if err != nil {
		return err
	}
	session, err := c.sandbox.monitor.Attach(ctx, id, streams.Stdin != nil)
	if err != nil {
		return err
	}
	if _, err = relay(ctx, session, streams); errors.Is(err, monitor.ErrGone) {
		return nil // The container has ended, and its pod was stopped before the monitor could say so.
	}
	return err
}

func (n *node) Dial(ctx context.Context, sandboxID string, port uint16) (*net.TCPConn, error) {
	s, err := n.sandbox(sandboxID)
	if err != nil {
		return nil, err
	}
	socket, err := s.monitor.Dial(ctx, port)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// relay copies between a user and a process, and closes the session.
func relay(ctx context.Context, session *monitor.Session, streams runtime.Streams) (exitCode int, err error) {
	attached, detach := context.WithCancel(ctx)
	defer detach()
	context.AfterFunc(attached, session.Close)
	if streams.Resize != nil {
		go func() {
			for size := range streams.Resize {
				session.Resize(monitor.Size(size))
			}
		}()
	}
	if streams.Stdin != nil {
		go feed(session, streams.Stdin, detach)
	}
	var copies sync.WaitGroup
	copies.Go(func() { deliver(streams.Stdout, session.Stdout) })
	copies.Go(func() { deliver(streams.Stderr, session.Stderr) })
	exitCode, err = session.Wait()
	deadline := time.Now().Add(outputTimeout)
	_, _ = session.Stdout.SetReadDeadline(deadline), session.Stderr.SetReadDeadline(deadline)
	copies.Wait()
	if attached.Err() != nil {
		return exitCode, ctx.Err()
	}
	return exitCode, err
}

func feed(session *monitor.Session, input io.Reader, detach func()) {
	if session.Stdin != nil {
		_, _ = io.Copy(session.Stdin, input)
		session.Stdin.Close()
	}
	_, _ = io.Copy(io.Discard, input) // Unread input would hold up the other streams of its connection.
	if session.Stdin != nil && !session.OwnsStdin {
		detach()
	}
}

// deliver copies an output until its end or its deadline. What it holds by then is delivered, however slow the user is.
func deliver(user io.Writer, output *os.File) {
	if user == nil {
		user = io.Discard
	}
	if _, err := io.Copy(user, output); !errors.Is(err, os.ErrDeadlineExceeded) {
		return
	}
	if raw, err := output.SyscallConn(); err == nil {
		rest, filled := make([]byte, maxPipeBytes), 0
		_ = raw.Control(func(fd uintptr) {
			for n := 1; n > 0 && filled < len(rest); filled += max(n, 0) {
				n, _ = unix.Read(int(fd), rest[filled:])
			}
		})
		_, _ = user.Write(rest[:filled])
	}
}
