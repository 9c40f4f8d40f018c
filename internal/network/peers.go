package network

import (
	"context"
	"net/netip"
)

// A Placement makes a node one of several machines. The zero value is a node on its own.
type Placement struct {
	// Address is where the other machines reach this one.
	Address netip.Addr
	// Subnet is for the node's pods. Zero lets the node choose one that is free on its host.
	Subnet netip.Prefix
	// Direct spares the packets for machines on the same subnet the tunnel.
	Direct bool
}

// A Peer is another machine.
type Peer struct {
	Address netip.Addr
	Subnet  netip.Prefix // of its pods
}

// A Router leads the way to the pods of other machines.
type Router interface {
	// SetPeers replaces all peers, and commits what is staged. The routes outlive the process.
	SetPeers(peers []Peer) error
	// WatchAddresses reports, until ctx ends, that the host's addresses or links have changed, which can end routes.
	WatchAddresses(ctx context.Context, changed func()) error
}
