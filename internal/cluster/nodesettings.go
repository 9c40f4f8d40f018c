package cluster

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/server"
	"github.com/pinnace-k8s/pinnace/internal/agent/staticpod"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/telemetry"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

// checkNodeSettings checks what depends on the cluster and the machine, and says what will have no effect.
func (c *Cluster) checkNodeSettings() error {
	settings := c.config.Settings
	if ignored := settings.Ignored(); len(ignored) > 0 {
		c.note(fmt.Sprintf("these fields of the kubelet configuration have no effect in Pinnace: %s", strings.Join(ignored, ", ")))
	}
	if ip := settings.NodeIP; ip.IsValid() && !isOwnAddress(ip) {
		return fmt.Errorf("--node-ip %s is no address of this machine: give one that `ip address` lists", ip)
	}
	return settings.CheckGates(c.release)
}

func isOwnAddress(ip netip.Addr) bool {
	addresses, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(addresses, func(own net.Addr) bool { return strings.HasPrefix(own.String(), ip.String()+"/") })
}

// followStaticPods returns the client for this machine's node.
func (c *Cluster) followStaticPods(ctx context.Context, node string) (client.Interface, error) {
	overlaid, faults, err := staticpod.Start(ctx, staticpod.Config{
		Node: node, Path: c.config.Settings.StaticPodPath,
		Client: c.client, Queues: c.queues, Clock: c.config.Clock, Log: c.log, Release: c.release,
	})
	for _, fault := range faults {
		c.note(fmt.Sprintf("cannot use a static pod: %v", fault))
	}
	return overlaid, err
}

// startAgent starts the agent, with a port and traces if this machine is a node.
func (c *Cluster) startAgent(ctx context.Context, config agent.Config) (err error) {
	name, settings := c.nodes.hostName, c.config.Settings
	if name == "" {
		c.nodes.agent, err = agent.Start(ctx, config)
		return err
	}
	if settings.Tracing != nil {
		tracer, err := telemetry.NewTracerFor(ctx, settings.Tracing, attribute.String("service.name", "kubelet"), attribute.String("host.name", name))
		if err != nil {
			return err
		}
		c.onClose(tracer.Close)
		config.Traces = tracer.Provider()
	}
	authorities, certificate := c.nodeCredentials(name)
	api, err := server.Listen(server.Config{
		Node: name, IP: c.nodes.hostIP, Settings: settings, Client: c.client, Release: c.release, Log: c.log,
		ClientCAs: authorities, Certificate: certificate,
	})
	if err != nil {
		return err
	}
	c.onClose(api.Close)
	config.Client, config.Port, config.Annotations = c.nodes.hostClient, api.Port(), c.nodeAnnotations()
	if c.nodes.agent, err = agent.Start(ctx, config); err == nil {
		api.Serve(ctx, c.nodes.agent.Handler(name))
	}
	return err
}

// feedWatchdog vouches to systemd for a process that can read its objects and run its pods.
func (c *Cluster) feedWatchdog(context.Context) error {
	if c.release.Enabled("SystemdWatchdog") {
		c.config.ServiceManager.FeedWatchdog(c.queues, func(ctx context.Context) error {
			if _, err := client.Namespaces.On(c.client).List(ctx, ""); err != nil || c.nodes.agent == nil {
				return err
			}
			return c.nodes.agent.Check(ctx)
		})
	}
	return nil
}
