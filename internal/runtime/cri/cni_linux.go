package cri

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/pinnace-k8s/pinnace/internal/runtime/footprint"
)

// cniFile sorts before the usual names, as containerd takes the first.
const cniFile = "00-pinnace.conflist"

// CNIConfig has the standard plugins put pods on the bridge of the node in a folder, given by its real path. The node
// itself is their gateway, and sees to masquerading and host ports.
func CNIConfig(dir string, subnet netip.Prefix, mtu int) []byte {
	return fmt.Appendf(nil, `{
  "cniVersion": "0.4.0",
  "name": %[1]q,
  "plugins": [{
    "type": "bridge", "bridge": %[1]q, "hairpinMode": true, "mtu": %[2]d,
    "ipam": {"type": "host-local", "ranges": [[{"subnet": "%[3]s"}]], "routes": [{"dst": "0.0.0.0/0", "gw": "%[4]s"}], "dataDir": %[5]q}
  }]
}
`, footprint.Name(dir), mtu, subnet, subnet.Addr().Next(), filepath.Join(dir, stateDir, addressesDir))
}

func (n *node) cniPath() string { return filepath.Join(n.config.Dir, stateDir, cniFile) }

// raiseNetwork makes the bridge, and writes a CNI configuration for it. Installing that is left to the user, because
// it applies to all of containerd's pods.
func (n *node) raiseNetwork() (err error) {
	var warnings []string
	if n.subnet, warnings, err = n.network.Up(); err != nil {
		return err
	}
	for _, warning := range warnings {
		n.config.Warn(warning)
	}
	bridge, err := net.InterfaceByName(n.name)
	if err != nil {
		return err
	}
	if err := n.checkCNI(n.setup); err != nil {
		n.warn("Only hostNetwork pods can start, as %v", err)
	}
	return os.WriteFile(n.cniPath(), CNIConfig(n.config.Dir, n.subnet, bridge.MTU), 0o644)
}

// prepareNetwork comes before each pod that is to have a network of its own. The user may have changed containerd's
// configuration since the last.
func (n *node) prepareNetwork(ctx context.Context) error {
	current, err := n.readSetup(ctx)
	if err == nil {
		err = n.checkCNI(current)
	}
	if err != nil {
		return err
	}
	return n.network.Prepare()
}

func (n *node) checkCNI(s setup) error {
	if !s.networkReady {
		return n.misconfigured(s, "containerd has no CNI configuration")
	}
	if len(s.bridges) > 0 && !slices.Contains(s.bridges, n.name) {
		return n.misconfigured(s, fmt.Sprintf("containerd's CNI configuration puts pods on the bridge %s, and the node's is %s", s.bridges[0], n.name))
	}
	return nil
}

// checkAddresses refuses a pod that Services could not serve.
func (n *node) checkAddresses(addresses []string) error {
	if len(addresses) > 0 {
		if address, err := netip.ParseAddr(addresses[0]); err == nil && n.subnet.Contains(address) {
			return nil
		}
	}
	return n.misconfigured(n.setup, fmt.Sprintf("containerd's CNI configuration gave the pod the addresses %v, outside the node's %s", addresses, n.subnet))
}

func (n *node) misconfigured(s setup, problem string) error {
	return fmt.Errorf("%s. Install the standard CNI plugins, and a configuration that fits this node: cp %s %s/", problem, n.cniPath(), s.cniDir)
}
