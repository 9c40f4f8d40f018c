package monitor

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// connectSeconds bounds the wait for a server whose backlog is full.
const connectSeconds = 30

// connect hands the client a connection that was made in the pod's network namespace.
func connect(d *dial, client *os.File) error {
	socket, err := connectTo(unix.AF_INET, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(d.Port)})
	if err != nil {
		if socket, _ = connectTo(unix.AF_INET6, &unix.SockaddrInet6{Addr: [16]byte{15: 1}, Port: int(d.Port)}); socket == nil {
			return fmt.Errorf("failed to connect to localhost:%d inside the pod: %w", d.Port, err)
		}
	}
	defer socket.Close()
	return sendFiles(client, reply{}, map[string]*os.File{"socket": socket})
}

func connectTo(family int, address unix.Sockaddr) (*os.File, error) {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err = unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: connectSeconds}); err == nil {
		for err = unix.EINTR; err == unix.EINTR; {
			err = unix.Connect(fd, address)
		}
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}
