package keeper

import (
	"encoding/binary"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// RelayPort is where the node's firewall must send TCP connections to 127.0.0.1, unless they have RelayMark. Each
	// is passed on to the port that it was meant for: on the node if something listens there, and else on the host.
	RelayPort = 1
	// RelayMark is on the connections that the relay itself makes.
	RelayMark = 1 << 30
)

func newSocket() (int, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	return fd, os.NewSyscallError("socket", err)
}

func localhost(port int) unix.Sockaddr {
	return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
}

// serve must run on the thread that is in the node's network.
func serve(listener int) {
	for {
		client, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
		if err != nil { // A lack of files or memory may pass.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		if onNode, err := newSocket(); err != nil {
			refuse(client)
		} else {
			go relay(client, onNode)
		}
	}
}

func relay(client, server int) {
	port := intendedPort(client)
	if port == RelayPort || unix.SetsockoptInt(server, unix.SOL_SOCKET, unix.SO_MARK, RelayMark) != nil {
		unix.Close(server)
		refuse(client)
		return
	}
	if !connect(server, port) {
		var err error
		if server, err = newSocket(); err != nil || !connect(server, port) {
			refuse(client)
			return
		}
	}
	near, far := pollable(client), pollable(server)
	var copies sync.WaitGroup
	copies.Go(func() { pass(near, far, server) })
	pass(far, near, client)
	copies.Wait()
	near.Close()
	far.Close()
}

func intendedPort(client int) int {
	// The answer is a sockaddr_in, which this call happens to have room for.
	address, err := unix.GetsockoptIPv6Mreq(client, unix.SOL_IP, unix.SO_ORIGINAL_DST)
	if err != nil {
		return RelayPort
	}
	return int(binary.BigEndian.Uint16(address.Multiaddr[2:]))
}

// connect closes the socket if it fails.
func connect(socket, port int) bool {
	err := unix.Connect(socket, localhost(port))
	for err == unix.EINTR {
		err = unix.Connect(socket, localhost(port))
	}
	if err != nil {
		unix.Close(socket)
	}
	return err == nil
}

// refuse resets the connection, which is as near as it can still come to having been refused.
func refuse(client int) {
	_ = unix.SetsockoptLinger(client, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
	unix.Close(client)
}

func pollable(socket int) *os.File {
	_ = unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1)
	_ = unix.SetNonblock(socket, true)
	return os.NewFile(uintptr(socket), "relay")
}

// pass copies one direction, and then passes on its end. A failure ends both directions.
func pass(from, to *os.File, toSocket int) {
	how := unix.SHUT_WR
	if _, err := io.Copy(to, from); err != nil {
		how = unix.SHUT_RDWR
	}
	_ = unix.Shutdown(toSocket, how)
}
