package etcdtest

import (
	"net"
	"testing"
)

func TestAnAddressStaysReservedWhileItsServerIsDown(t *testing.T) {
	address := FreeAddresses(t, 1)[0]
	server, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	server.Close()
	if reserve(t, address) {
		t.Errorf("%s was given out twice", address)
	}
}
