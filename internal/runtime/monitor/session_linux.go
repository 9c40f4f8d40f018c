package monitor

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// A Session has the standard files of a process in a container. Those that the process lacks are nil.
type Session struct {
	Stdin, Stdout, Stderr *os.File
	// OwnsStdin says that nobody else can write to the process, so that closing Stdin is no more than its end.
	OwnsStdin bool

	terminal *os.File
	conn     *connection
}

// Run starts a command in a container. Closing the session kills it, if it still runs.
func (c Client) Run(ctx context.Context, run Run) (*Session, error) {
	return c.open(ctx, request{Run: &run})
}

// Attach joins a container's first process.
func (c Client) Attach(ctx context.Context, id string, stdin bool) (*Session, error) {
	return c.open(ctx, request{Attach: &attach{id, stdin}})
}

// Dial returns a socket that is connected to a TCP port on the pod's loopback.
func (c Client) Dial(ctx context.Context, port uint16) (*os.File, error) {
	conn, files, _, err := c.askForFiles(ctx, request{Dial: &dial{port}})
	if err != nil {
		return nil, err
	}
	conn.socket.Close()
	return files["socket"], nil
}

func (c Client) open(ctx context.Context, r request) (*Session, error) {
	conn, files, answer, err := c.askForFiles(ctx, r)
	if err != nil {
		return nil, err
	}
	return &Session{files["stdin"], files["stdout"], files["stderr"], answer.OwnsStdin, files["terminal"], conn}, nil
}

func (c Client) askForFiles(ctx context.Context, r request) (*connection, map[string]*os.File, reply, error) {
	conn, answer, err := c.ask(ctx, r)
	if err != nil {
		return nil, nil, answer, err
	}
	if len(conn.files) != len(answer.Files) {
		conn.close()
		return nil, nil, answer, errors.New("too many files are open; raise Pinnace's limit with ulimit -n")
	}
	files := map[string]*os.File{}
	for i, name := range answer.Files {
		files[name] = conn.files[i]
	}
	return conn, files, answer, nil
}

// Resize sets the size of the process's terminal, if it still has one.
func (s *Session) Resize(size Size) {
	if s.terminal != nil {
		_ = control(s.terminal, func(fd int) error {
			return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Height, Col: size.Width})
		})
	}
}

// Wait waits for the process to exit. Only a command from Run tells its code.
func (s *Session) Wait() (exitCode int, err error) {
	var answer reply
	if err := s.conn.replies.Decode(&answer); err != nil {
		return 0, fmt.Errorf("%w: %w", ErrGone, err)
	}
	return answer.ExitCode, nil
}

// Close closes all of the files, and ends a Wait.
func (s *Session) Close() {
	s.conn.socket.Close()
	for _, file := range []*os.File{s.Stdin, s.Stdout, s.Stderr, s.terminal} {
		file.Close()
	}
}
