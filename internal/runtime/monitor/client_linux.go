package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrGone is wrapped by errors that mean that the monitor does not run.
var ErrGone = errors.New("the pod's monitor is not running")

// A Client talks to the monitor of the pod whose folder, an absolute path, is Dir.
type Client struct{ Dir string }

// withSocket passes a short path to the socket, whose real one may be too long for an address.
func (c Client) withSocket(use func(path string) error) error {
	dir, err := unix.Open(c.Dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir, socketName))
}

// Spawn starts the monitor in new namespaces of the given CLONE_NEW kinds. Requests can be sent at once.
func (c Client) Spawn(namespaces uintptr) (pid int, err error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	err = c.withSocket(func(path string) error {
		listener, err := listen(path)
		if err != nil {
			return err
		}
		defer unix.Close(listener)
		pid, err = syscall.ForkExec("/proc/self/exe", []string{processName, c.Dir}, &syscall.ProcAttr{
			Dir:   c.Dir,
			Env:   []string{"PATH=" + os.Getenv("PATH"), "GOMAXPROCS=1", "GOGC=25"},
			Files: []uintptr{null.Fd(), null.Fd(), null.Fd(), listenerFD: uintptr(listener)},
			Sys:   &syscall.SysProcAttr{Setsid: true, Cloneflags: namespaces},
		})
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("start the pod's monitor: %w", err)
	}
	return pid, nil
}

type connection struct {
	*receiver
	replies *json.Decoder
}

// ask sends a request and reads the first reply. On success the caller closes the connection.
func (c Client) ask(ctx context.Context, r request) (*connection, reply, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, reply{}, err
	}
	if err := c.withSocket(func(path string) error { return unix.Connect(fd, &unix.SockaddrUnix{Name: path}) }); err != nil {
		unix.Close(fd)
		if errors.Is(err, unix.ECONNREFUSED) || errors.Is(err, unix.ENOENT) {
			err = ErrGone
		}
		return nil, reply{}, err
	}
	file := os.NewFile(uintptr(fd), socketName)
	received := &receiver{socket: file}
	conn := &connection{received, json.NewDecoder(received)}
	var answer reply
	r.Version = protocolVersion
	stop := context.AfterFunc(ctx, func() { file.Close() })
	if err = json.NewEncoder(file).Encode(r); err == nil {
		err = conn.replies.Decode(&answer)
	}
	switch {
	case !stop():
		err = ctx.Err()
	case err != nil:
		err = fmt.Errorf("%w: %w", ErrGone, err)
	case answer.Error != "":
		err = errors.New(answer.Error)
	default:
		return conn, answer, nil
	}
	conn.close()
	return nil, reply{}, err
}

func (c Client) call(ctx context.Context, r request) (reply, error) {
	conn, answer, err := c.ask(ctx, r)
	if err == nil {
		conn.socket.Close()
	}
	return answer, err
}

// Setup configures the monitor's namespaces.
func (c Client) Setup(ctx context.Context, setup Setup) error {
	_, err := c.call(ctx, request{Setup: &setup})
	return err
}

// Start runs a container. A failure of runc is in the status.
func (c Client) Start(ctx context.Context, start Start) (Status, error) {
	answer, err := c.call(ctx, request{Start: &start})
	return answer.Statuses[start.ID], err
}

// Signal signals a container's first process, if it still runs.
func (c Client) Signal(ctx context.Context, id string, number unix.Signal) error {
	_, err := c.call(ctx, request{Signal: &signal{id, int(number)}})
	return err
}

// Exec runs a command in a container until it exits or ctx ends.
func (c Client) Exec(ctx context.Context, id string, command []string) (exitCode int, output []byte, err error) {
	answer, err := c.call(ctx, request{Exec: &exec{id, command}})
	return answer.ExitCode, answer.Output, err
}

// A Watch follows the exits of a pod's containers.
type Watch struct {
	// PID is the monitor's.
	PID int
	// Statuses has the containers that ran when the watch began, and those whose exit could not be recorded.
	Statuses map[string]Status
	conn     *connection
}

// Watch begins a watch. ctx bounds only its beginning.
func (c Client) Watch(ctx context.Context) (*Watch, error) {
	conn, answer, err := c.ask(ctx, request{Watch: &struct{}{}})
	if err != nil {
		return nil, err
	}
	return &Watch{answer.PID, answer.Statuses, conn}, nil
}

// Next waits for exits. It fails once the monitor has died or the watch is closed.
func (w *Watch) Next() (map[string]Status, error) {
	var answer reply
	err := w.conn.replies.Decode(&answer)
	return answer.Statuses, err
}

// Close ends the watch.
func (w *Watch) Close() { w.conn.socket.Close() }
