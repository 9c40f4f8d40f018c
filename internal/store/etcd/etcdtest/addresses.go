package etcdtest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// FreeAddresses returns loopback addresses for servers that must come back where they were. Their ports lie below
// those that the kernel hands out by itself, and no other caller in any process gets them until the test ends.
func FreeAddresses(t testing.TB, count int) []string {
	t.Helper()
	const firstPort, ports, tries = 10000, 20000, 1000
	var addresses []string
	for range tries {
		if address := fmt.Sprint("127.0.0.1:", firstPort+rand.IntN(ports)); reserve(t, address) {
			if addresses = append(addresses, address); len(addresses) == count {
				return addresses
			}
		}
	}
	t.Fatal("there are too few free ports on loopback")
	return nil
}

// reserve holds the UDP port of the same number as a lock, since the TCP port looks free while its server is down.
func reserve(t testing.TB, address string) bool {
	lock, err := net.ListenPacket("udp", address)
	if err != nil {
		return false
	}
	t.Cleanup(func() { lock.Close() })
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}
