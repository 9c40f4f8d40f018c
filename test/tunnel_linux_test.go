package test

import (
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// tunnel-admits-only HOST PEER sends a datagram through the tunnel of the host at 192.168.50.11, first from the
// operator's machine and then from a peer. The first to arrive must be the peer's.
func (l *lan) tunnelAdmitsOnly(ts *testscript.TestScript, _ bool, args []string) {
	var receiver net.PacketConn
	ts.Check(l.enter(args[0], func() (err error) {
		receiver, err = net.ListenPacket("udp4", "10.244.1.1:7000")
		return err
	}))
	defer receiver.Close()
	send := func(mark byte) error {
		conn, err := net.Dial("udp4", "192.168.50.11:4789")
		if err != nil {
			return err
		}
		_, err = conn.Write(tunnelled(mark))
		return errors.Join(err, conn.Close())
	}
	ts.Check(send('s'))
	ts.Check(l.enter(args[1], func() error { return send('p') }))
	ts.Check(receiver.SetDeadline(time.Now().Add(time.Minute)))
	mark := make([]byte, 1)
	if _, _, err := receiver.ReadFrom(mark); err != nil || mark[0] != 'p' {
		ts.Fatalf("got %q and the error %v, want the peer's datagram", mark, err)
	}
}

// tunnelled wraps one byte as a datagram from 10.244.0.1 to 10.244.1.1:7000.
func tunnelled(mark byte) []byte {
	vxlan := []byte{8, 0, 0, 0, 'p', 'i', 'n', 0}
	ethernet := []byte{0x0a, 0x70, 10, 244, 1, 0, 0x0a, 0x70, 10, 244, 0, 0, 8, 0}
	ip := []byte{0x45, 0, 0, 29, 0, 0, 0, 0, 64, 17, 0, 0, 10, 244, 0, 1, 10, 244, 1, 1}
	udp := []byte{0x1b, 0x58, 0x1b, 0x58, 0, 9, 0, 0, mark}
	var sum uint32
	for word := range slices.Chunk(ip, 2) {
		sum += uint32(binary.BigEndian.Uint16(word))
	}
	binary.BigEndian.PutUint16(ip[10:], ^uint16(sum+sum>>16))
	return slices.Concat(vxlan, ethernet, ip, udp)
}
