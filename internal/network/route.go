package network

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"
)

// A Forwarder sends the connections that are made to frontends on to backends, and filters those of pods.
type Forwarder interface {
	// ClaimServiceRange comes first. It routes the range of cluster IPs to this node, and warns of collisions.
	ClaimServiceRange(serviceRange netip.Prefix) (warnings []string, err error)
	// Stage sets and removes routes. They take effect at the next Commit, or when the first pod is attached.
	Stage(set []Route, remove []Frontend)
	// StageFilter is Stage for the filter, which the caller must not change afterwards. An error says what part of it
	// the kernel will not enforce.
	StageFilter(filter Filter) error
	// Commit rewrites the rules that have changed, all at once. They outlive the process.
	Commit() error
	// WatchTables reports, until ctx ends, that someone may have deleted the rules. A Commit brings them back.
	WatchTables(ctx context.Context, deleted func()) error
}

// A Frontend is what a client connects to. The address 0.0.0.0 means all of the host's, apart from loopback.
type Frontend struct {
	Protocol string // TCP, UDP or SCTP
	netip.AddrPort
}

func (f Frontend) String() string { return fmt.Sprintf("%s/%s", f.AddrPort, f.Protocol) }

// A Route says where a frontend's connections go.
type Route struct {
	Frontend Frontend
	// Choices are tried in order, and a client that none of them serves is ignored. With no choices at all, every
	// client is refused.
	Choices []Choice
	// Masquerade makes backends see the node's address instead of the client's.
	Masquerade bool
	// Affinity is how long after its last connection a client still gets the same backend.
	Affinity time.Duration
}

// A Choice spreads some clients evenly over backends.
type Choice struct {
	Clients  netip.Prefix // zero means all
	Backends []netip.AddrPort
}

// RouteTo sends every client to one backend.
func RouteTo(frontend Frontend, backend netip.AddrPort) Route {
	return Route{Frontend: frontend, Choices: []Choice{{Backends: []netip.AddrPort{backend}}}}
}

// backends lists each backend once, in order.
func (r Route) backends() []netip.AddrPort {
	var all []netip.AddrPort
	for _, choice := range r.Choices {
		all = append(all, choice.Backends...)
	}
	slices.SortFunc(all, netip.AddrPort.Compare)
	return slices.Compact(all)
}
