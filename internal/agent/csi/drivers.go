package csi

import (
	"context"
	"fmt"
	"slices"
	"strings"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/agent/plugins"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

// driver is a registered driver's Node service.
type driver struct {
	spec.NodeClient
	plugin       *plugins.Plugin
	info         *spec.NodeGetInfoResponse
	capabilities []*spec.NodeServiceCapability
}

func (d *driver) can(kind spec.NodeServiceCapability_RPC_Type) bool {
	return slices.ContainsFunc(d.capabilities, func(c *spec.NodeServiceCapability) bool { return c.GetRpc().GetType() == kind })
}

func (d *driver) topology() map[string]string { return d.info.GetAccessibleTopology().GetSegments() }

// Register asks a driver what it is like, and lets the volumes that wait for it go on.
func (m *Manager) Register(ctx context.Context, plugin *plugins.Plugin) error {
	if !slices.ContainsFunc(plugin.Versions, func(v string) bool { return strings.HasPrefix(strings.TrimPrefix(v, "v")+".", "1.") }) {
		return fmt.Errorf("the driver speaks CSI %v, and this node needs version 1", plugin.Versions)
	}
	d := &driver{NodeClient: spec.NewNodeClient(plugin.Conn), plugin: plugin}
	capabilities, err := d.NodeGetCapabilities(ctx, &spec.NodeGetCapabilitiesRequest{})
	if err != nil {
		return fmt.Errorf("NodeGetCapabilities: %w", err)
	}
	d.capabilities = capabilities.GetCapabilities()
	if d.info, err = d.NodeGetInfo(ctx, &spec.NodeGetInfoRequest{}); err != nil {
		return fmt.Errorf("NodeGetInfo: %w", err)
	}
	if err := m.checkDriver(ctx, d); err != nil {
		return err
	}
	m.mu.Lock()
	m.drivers[plugin.Name] = d
	m.mu.Unlock()
	m.reports.Add(struct{}{})
	m.hurry(func(u *use) bool { return u.Driver == plugin.Name })
	return nil
}

// checkDriver refuses what could not be written to the API, where it would hold up the other drivers' reports.
func (m *Manager) checkDriver(ctx context.Context, d *driver) error {
	const maxNodeID = 256
	if id := d.info.GetNodeId(); id == "" || len(id) > maxNodeID {
		return fmt.Errorf("NodeGetInfo must give a node_id of 1 to %d bytes", maxNodeID)
	}
	if faults := validation.IsDNS1123Subdomain(strings.ToLower(d.plugin.Name)); len(faults) > 0 || len(d.plugin.Name) > validation.DNS1123LabelMaxLength {
		return fmt.Errorf("the driver's name %q must be a domain name of at most %d characters", d.plugin.Name, validation.DNS1123LabelMaxLength)
	}
	if faults := metavalidation.ValidateLabels(d.topology(), field.NewPath("accessible_topology")); len(faults) > 0 {
		return faults.ToAggregate()
	}
	node, err := client.Nodes.On(m.Client).Get(ctx, "", m.Node)
	if err != nil {
		return err
	}
	for key, value := range d.topology() {
		if has, set := node.Labels[key]; set && has != value {
			return fmt.Errorf("the driver reports the topology %s=%s, and the node has the label %[1]s=%[3]s; correct one of them", key, value, has)
		}
	}
	return nil
}

// Deregister takes a driver off the CSINode. Its volumes stay as they are.
func (m *Manager) Deregister(_ context.Context, name string) {
	m.mu.Lock()
	delete(m.drivers, name)
	m.mu.Unlock()
	m.reports.Add(struct{}{})
}
