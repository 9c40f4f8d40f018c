package local

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// The endpoint's address is on the loopback link of every server. The host and the workers have a route that leads it
// to one of them, so it needs no process, and works while the management cluster is away.

func (s *site) endpointAddress() *net.IPNet {
	return &net.IPNet{IP: s.endpoint.Addr().AsSlice(), Mask: net.CIDRMask(32, 32)}
}

func (s *site) endpointRoute() *netlink.Route {
	return &netlink.Route{Dst: s.endpointAddress(), Gw: s.front.Address.AsSlice()}
}

// steer keeps the endpoint at a server that runs. It needs mu.
func (s *site) steer() error {
	var front *machine
	for _, m := range s.machines {
		if m.server && (front == nil || m == s.front) {
			front = m
		}
	}
	if s.front = front; front == nil {
		return nil
	}
	err := netlink.RouteReplace(s.endpointRoute())
	for _, m := range s.machines {
		if !m.server {
			s.steerWorker(m)
		}
	}
	return err
}

// steerWorker can fail only for a worker that has ended, which needs no route.
func (s *site) steerWorker(m *machine) {
	namespace, err := netns.GetFromPid(m.pid)
	if err != nil {
		return
	}
	defer namespace.Close()
	if inside, err := netlink.NewHandleAt(namespace, unix.NETLINK_ROUTE); err == nil {
		defer inside.Close()
		_ = inside.RouteReplace(s.endpointRoute())
	}
}

// inNewNamespace calls start on a thread in a new network namespace on the cluster's bridge. The namespace lasts as
// long as the processes that start leaves behind.
func (s *site) inNewNamespace(name string, server bool, start func(netip.Addr) error) (err error) {
	runtime.LockOSThread()
	host, err := netns.Get()
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer host.Close()
	defer func() {
		// A thread that cannot go back stays locked, so that no other goroutine comes to run in there.
		if netns.Set(host) == nil {
			runtime.UnlockOSThread()
		}
	}()
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("cannot make a network namespace: %w", err)
	}
	var address netip.Addr
	attached, thread := make(chan error), unix.Gettid()
	go func() { // on another thread, which is in the host's namespace
		var err error
		address, err = s.network.Attach(name, thread)
		attached <- err
	}()
	if err := errors.Join(<-attached, s.leadToEndpoint(server)); err != nil {
		return err
	}
	return start(address)
}

// leadToEndpoint sets up the calling thread's namespace.
func (s *site) leadToEndpoint(server bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if server {
		return netlink.AddrAdd(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: "lo"}}, &netlink.Addr{IPNet: s.endpointAddress()})
	}
	if s.front == nil {
		return errors.New("no server runs")
	}
	return netlink.RouteReplace(s.endpointRoute())
}
