// Package simulated is the infrastructure provider whose clusters run inside the management cluster's process. Each is
// one server with its objects on disk, and each machine, of the control plane too, is a simulated node of it.
package simulated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	nodes "github.com/pinnace-k8s/pinnace/internal/agent/simulated"
	"github.com/pinnace-k8s/pinnace/internal/fleet/boot"
	"github.com/pinnace-k8s/pinnace/internal/fleet/provider"
)

const loopback = "127.0.0.1"

// Server is a running cluster.
type Server interface {
	// AddSimulatedNode runs a node until ctx ends, and returns its address.
	AddSimulatedNode(ctx context.Context, node nodes.Guest) (netip.Addr, error)
	Notes() []string
	Close() error
}

// Starter starts a cluster in a folder, from the flags of `pinnace up`.
type Starter func(ctx context.Context, dir string, args []string) (Server, error)

// Driver runs simulated clusters.
type Driver struct {
	start Starter

	mu    sync.Mutex
	hosts map[string]*host // by folder
}

// New returns a driver with no cluster.
func New(start Starter) *Driver { return &Driver{start: start, hosts: map[string]*host{}} }

func (d *Driver) host(dir string) *host {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hosts[dir] == nil {
		d.hosts[dir] = &host{start: d.start, dir: dir, nodes: map[string]*node{}}
	}
	return d.hosts[dir]
}

// Provide chooses the cluster's port.
func (d *Driver) Provide(_ context.Context, site provider.Site) (ground provider.Ground, err error) {
	if site.Endpoint.Host != "" && site.Endpoint.Host != loopback {
		return ground, fmt.Errorf("a simulated cluster listens only on %s: leave spec.controlPlaneEndpoint out", loopback)
	}
	h := d.host(site.Dir)
	d.mu.Lock()
	defer d.mu.Unlock()
	if h.port = cmp.Or(site.Endpoint.Port, site.Port, h.port); h.port == 0 {
		h.port, err = d.freePort()
	}
	return provider.Ground{Endpoint: clusterv1.APIEndpoint{Host: loopback, Port: h.port}}, err
}

// freePort stays below the ports that the kernel hands out, so that no connection takes one during a restart. It needs mu.
func (d *Driver) freePort() (int32, error) {
	const first, count, tries = 20000, 12000, 1000
	taken := map[int32]bool{}
	for _, h := range d.hosts {
		taken[h.port] = true
	}
	for range tries {
		if port := first + rand.Int32N(count); !taken[port] {
			if listener, err := net.Listen("tcp", fmt.Sprint(loopback, ":", port)); err == nil {
				return port, listener.Close()
			}
		}
	}
	return 0, fmt.Errorf("no port from %d to %d is free: set the Cluster's clusterNetwork.apiServerPort", first, first+count)
}

// Run adds a node. A new machine of the control plane first gives the server its version and flags.
func (d *Driver) Run(ctx context.Context, site provider.Site, machine provider.Machine) (report provider.Report, err error) {
	h := d.host(site.Dir)
	h.mu.Lock()
	defer h.mu.Unlock()
	guest, rest := describe(machine)
	if machine.Command == boot.Server && !machine.Provisioned {
		machine.Args = rest.Without("listen").With("listen", site.Endpoint.String()).With("runtime", "none")
		err = h.reconfigure(ctx, machine)
	} else {
		err = h.resume(ctx)
	}
	if err != nil {
		return report, err
	}
	if machine.Command == boot.Server {
		report.Notes = h.server.Notes()
	} else if ignored := rest[min(1, len(rest)):].Without("token", "ca-hash", "cluster-domain"); len(ignored) > 0 {
		report.Notes = []string{"a simulated node has no use for " + strings.Join(ignored, " ")}
	}
	report.Address, err = h.add(ctx, guest)
	return report, err
}

// describe also returns the arguments that are not about the node.
func describe(machine provider.Machine) (nodes.Guest, boot.Args) {
	guest := nodes.Guest{Name: machine.Name, ProviderID: machine.ProviderID, Version: machine.Version, Shape: nodes.Shape{Capacity: machine.Capacity, Labels: map[string]string{}}}
	for _, label := range machine.Args.Values("node-labels") {
		key, value, _ := strings.Cut(label, "=")
		guest.Labels[key] = value
	}
	for _, taint := range machine.Args.Values("register-with-taints") {
		label, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(label, "=")
		guest.Taints = append(guest.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	return guest, machine.Args.Without("node-labels", "register-with-taints")
}

// Destroy stops a node. The server runs until the cluster is removed.
func (d *Driver) Destroy(_ context.Context, dir, machine string) error {
	h := d.host(dir)
	h.mu.Lock()
	defer h.mu.Unlock()
	if n := h.nodes[machine]; n != nil {
		n.stop()
		delete(h.nodes, machine)
	}
	return nil
}

// Remove stops the server and deletes its data.
func (d *Driver) Remove(_ context.Context, dir string) error {
	h := d.host(dir)
	h.mu.Lock()
	defer h.mu.Unlock()
	d.mu.Lock()
	delete(d.hosts, dir)
	d.mu.Unlock()
	return errors.Join(h.stop(), os.RemoveAll(dir))
}

// Close stops all servers and keeps their data. No other call may be under way.
func (d *Driver) Close() error {
	errs := make(chan error)
	for _, h := range d.hosts {
		go func() { errs <- h.stop() }()
	}
	var err error
	for range d.hosts {
		err = errors.Join(err, <-errs)
	}
	return err
}
