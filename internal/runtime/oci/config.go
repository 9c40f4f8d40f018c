// Package oci is the built-in container runtime. It mounts images with overlayfs and has runc start them, under one
// monitor process for each pod. Its state is in files and in those monitors, so any later process can take over.
package oci

import (
	"net/netip"

	"github.com/pinnace-k8s/pinnace/internal/network"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/image"
)

// Runtime is an open runtime.
type Runtime interface {
	runtime.Runtime
	runtime.Streamer
	// PodSubnet is the part of Config.PodRange that the node has claimed. The host has its first address, on the
	// bridge, so pods reach whatever listens there.
	PodSubnet() netip.Prefix
	// Forwarder programs the node's nftables table.
	Forwarder() network.Forwarder
	// Router programs its routes to other machines.
	Router() network.Router
}

// Config configures the runtime.
type Config struct {
	// Dir is the node's folder. Only one process may have a runtime open on it.
	Dir string
	// PodRange is where the node finds a free subnet for its pods. Zero means 10.244.0.0/16.
	PodRange netip.Prefix
	// Placement is set if the node is one of several machines.
	Placement network.Placement
	// Registries says how images are pulled.
	Registries image.Registries
	// Version is what the node reports as the runtime's version.
	Version string
	// Warn receives sentences for the user, about what hinders pods without stopping them. Nil discards them.
	Warn func(message string)
}
