package monitor

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// maxFiles is the most that one reply carries.
const maxFiles = 4

// sendFiles sends a reply with copies of the files that are not nil.
func sendFiles(conn *os.File, answer reply, files map[string]*os.File) error {
	var fds []int
	for name, file := range files {
		if file == nil {
			continue
		}
		err := control(file, func(fd int) error {
			duplicate, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
			fds, answer.Files = append(fds, duplicate), append(answer.Files, name)
			return err
		})
		if err != nil {
			return err
		}
		defer unix.Close(fds[len(fds)-1])
	}
	text, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	// It is the first message on the connection, and small, so there is room for it.
	return control(conn, func(fd int) error { return unix.Sendmsg(fd, text, unix.UnixRights(fds...), nil, unix.MSG_NOSIGNAL) })
}

// control stands in for File.Fd, which would make the file blocking.
func control(file *os.File, use func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Control(func(fd uintptr) { failure = use(int(fd)) })
	return cmp.Or(err, failure)
}

// A receiver reads a socket, and keeps the files that arrive on it.
type receiver struct {
	socket *os.File
	files  []*os.File
}

func (r *receiver) Read(data []byte) (n int, err error) {
	raw, err := r.socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	rights, size := make([]byte, unix.CmsgSpace(4*maxFiles)), 0
	waitErr := raw.Read(func(fd uintptr) bool {
		n, size, _, _, err = unix.Recvmsg(int(fd), data, rights, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(err, unix.EAGAIN)
	})
	if err = cmp.Or(waitErr, err); err != nil {
		return 0, err
	}
	for _, fd := range parseRights(rights[:size]) {
		r.files = append(r.files, os.NewFile(uintptr(fd), "stream"))
	}
	if n == 0 {
		return 0, io.EOF
	}
	return n, nil
}

func parseRights(message []byte) (fds []int) {
	if messages, _ := unix.ParseSocketControlMessage(message); len(messages) == 1 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	return fds
}

func (r *receiver) close() {
	r.socket.Close()
	for _, file := range r.files {
		file.Close()
	}
}

// pipe returns the ends of a pipe that obey deadlines.
func pipe() (read, write *os.File, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK); err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(ends[0]), "pipe"), os.NewFile(uintptr(ends[1]), "pipe"), nil
}
