package monitor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const consoleSocket = "console.sock"

// stdio is the standard files of a process in a container.
type stdio struct {
	// theirs go to the process.
	theirs [3]uintptr
	// outputs are our ends, by stream name.
	outputs map[string]*os.File
	// input is our end of a pipe, or the terminal. Either may be nil.
	input, terminal *os.File
	// console is the socket to which runc sends a terminal, or 0.
	console int
}

func newStdio() *stdio { return &stdio{theirs: nullStdio, outputs: map[string]*os.File{}} }

func (s *stdio) makePipes(stdin bool) error {
	if stdin {
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			return err
		}
		err := unix.SetNonblock(ends[1], true)
		if s.theirs[0], s.input = uintptr(ends[0]), os.NewFile(uintptr(ends[1]), "stdin"); err != nil {
			return err
		}
	}
	return errors.Join(s.makeOutput("stdout", 1), s.makeOutput("stderr", 2))
}

func (s *stdio) makeOutput(stream string, number int) error {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	s.theirs[number] = uintptr(ends[1])
	return s.addOutput(stream, ends[0])
}

// addOutput makes the file non-blocking, so that reading it takes no thread and obeys deadlines.
func (s *stdio) addOutput(stream string, fd int) error {
	err := unix.SetNonblock(fd, true)
	s.outputs[stream] = os.NewFile(uintptr(fd), stream)
	return err
}

func (s *stdio) listenForTerminal(path string) (err error) {
	if s.console, err = listen(path); err != nil {
		return err
	}
	return errors.Join(unix.SetNonblock(s.console, true), s.makeOutput("stderr", 2)) // Only runc itself writes there.
}

// receiveTerminal takes the terminal that runc has sent by the time it exits.
func (s *stdio) receiveTerminal() error {
	conn, _, err := unix.Accept4(s.console, unix.SOCK_CLOEXEC)
	if err != nil {
		return fmt.Errorf("receive the terminal: %w", err)
	}
	defer unix.Close(conn)
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(conn, make([]byte, 256), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return fmt.Errorf("receive the terminal: %w", err)
	}
	fds := parseRights(control[:n])
	if len(fds) != 1 {
		return errors.New("runc sent no terminal")
	}
	err = s.addOutput("stdout", fds[0])
	s.input, s.terminal = s.outputs["stdout"], s.outputs["stdout"]
	return err
}

func (s *stdio) closeTheirs() {
	for i, fd := range s.theirs {
		if fd != nullStdio[i] {
			unix.Close(int(fd))
		}
	}
	s.theirs = nullStdio
}

// explain completes a failure from the stream where crun, or a runtime that crashed, has told the cause.
func (s *stdio) explain(err error, stream string) error {
	if !errors.Is(err, errUnlogged) {
		return err
	}
	_ = s.outputs[stream].SetReadDeadline(time.Now().Add(time.Second))
	text, _ := io.ReadAll(io.LimitReader(s.outputs[stream], 1024))
	if text = bytes.TrimSpace(text); len(text) == 0 {
		return err
	}
	return errors.New(string(text))
}

func (s *stdio) close() {
	for _, output := range s.outputs {
		output.Close()
	}
	s.input.Close()
	s.closeTheirs()
	if s.console != 0 {
		unix.Close(s.console)
		s.console = 0
	}
}

func listen(path string) (int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err = unix.Bind(fd, &unix.SockaddrUnix{Name: path}); err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		unix.Close(fd)
		return 0, fmt.Errorf("listen on %s: %w", path, err)
	}
	return fd, nil
}
