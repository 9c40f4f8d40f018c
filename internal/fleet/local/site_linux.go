package local

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/fleet/provider"
	"github.com/pinnace-k8s/pinnace/internal/network"
)

const (
	// machineRange is where each cluster gets a /24: the host has its first address, and the endpoint the second.
	machineRange = "10.213.0.0/16"
	defaultPort  = 6443
)

// site is one cluster.
type site struct {
	dir      string
	watchers *sync.WaitGroup

	mu          sync.Mutex
	network     *network.Network // nil until it is open
	gateway     netip.Addr
	endpoint    netip.AddrPort
	machines    map[string]*machine // those that run
	front       *machine            // the server that the endpoint leads to
	etcdRuns    bool
	etcdStarted time.Time
}

func (s *site) machineDir(name string) string { return filepath.Join(s.dir, "machines", name) }

func (s *site) newNetwork(within netip.Prefix) *network.Network {
	return network.New(fmt.Sprintf("fleet%.5x", sha256.Sum256([]byte(s.dir))), within)
}

// open takes over what an earlier process has left, and makes what is missing. It needs mu.
func (s *site) open(ctx context.Context, place provider.Site) error {
	if os.Geteuid() != 0 {
		return errors.New("a LocalCluster needs root: run the management cluster with sudo, or use a SimulatedCluster")
	}
	if s.network == nil {
		if err := s.openNetwork(place); err != nil {
			return err
		}
	}
	return s.keepEtcd(ctx, place.Changed)
}

func (s *site) openNetwork(place provider.Site) error {
	within := netip.MustParsePrefix(machineRange)
	if place.Endpoint.Host != "" {
		address, _ := netip.ParseAddr(place.Endpoint.Host) // a name is refused below
		if within = netip.PrefixFrom(address, 24).Masked(); !address.Is4() || address != within.Addr().Next().Next() {
			return errors.New("spec.controlPlaneEndpoint must be the .2 of a free /24: correct it, or leave it out")
		}
	}
	// The folder comes first, since it is how a bridge is found again.
	if err := os.MkdirAll(s.machineDir(""), 0o700); err != nil {
		return err
	}
	links := s.newNetwork(within)
	subnet, _, err := links.Up()
	if err != nil {
		return fmt.Errorf("cannot make the machines' network: %w", err)
	}
	s.gateway = subnet.Addr().Next()
	s.endpoint = netip.AddrPortFrom(s.gateway.Next(), uint16(cmp.Or(place.Port, defaultPort)))
	links.Adopt("endpoint", s.endpoint.Addr())
	names, err := namesIn(s.machineDir(""))
	if err != nil {
		return err
	}
	for _, name := range names {
		if record := readRecord(s.machineDir(name)); record.Address.IsValid() {
			links.Adopt(name, record.Address)
		}
	}
	s.network = links
	return nil
}

// haltAll stops the workers while they can still reach a server, and the servers while they can reach etcd.
func (s *site) haltAll(ctx context.Context) error {
	names, err := namesIn(s.machineDir(""))
	for _, servers := range []bool{false, true} {
		for _, name := range names {
			if _, missing := os.Stat(filepath.Join(s.machineDir(name), "pki", "ca.key")); servers == (missing == nil) {
				err = errors.Join(err, s.halt(ctx, name))
			}
		}
	}
	if _, missing := os.Stat(s.dir); missing != nil {
		return err
	}
	return errors.Join(err, s.stopEtcd(ctx), s.newNetwork(netip.Prefix{}).Remove())
}
