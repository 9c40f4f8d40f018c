package main

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
)

// kubeletFlags are those of this machine's node. They have the kubelet's names, but for its --config.
type kubeletFlags struct {
	sources        nodeconfig.Sources
	nodeIP         string
	labels, taints []string
	// fields return the value of each field of the KubeletConfiguration whose flag was given, and otherwise nil.
	fields map[string]func() any
}

func (f *kubeletFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.sources.File, "kubelet-config", "", "a KubeletConfiguration `file` for this machine's node")
	flags.StringVar(&f.sources.Dir, "config-dir", "", "a `folder` whose *.conf files are merged over --kubelet-config, in order of name")
	flags.StringVar(&f.sources.Identity.NodeName, "hostname-override", "", "the node's `name` (default the host's)")
	flags.StringVar(&f.sources.Identity.CloudProvider, "cloud-provider", "", "external, to have a cloud controller manager initialize the node")
	flags.StringVar(&f.nodeIP, "node-ip", "", "the node's `address` (default that of its bridge)")
	flags.StringSliceVar(&f.labels, "node-labels", nil, "labels of the node, such as disk=ssd")
	flags.StringSliceVar(&f.taints, "register-with-taints", nil, "taints of a new node, such as gpu=yes:NoSchedule")
	f.fields = map[string]func() any{
		"maxPods":                  ifGiven(flags, flags.Int32, "max-pods", "the most pods that the node runs (default 110)"),
		"staticPodPath":            ifGiven(flags, flags.String, "pod-manifest-path", "a `folder` or file of static pods"),
		"containerRuntimeEndpoint": ifGiven(flags, flags.String, endpointFlag, "containerd's `socket`, for --runtime cri (default unix:///run/containerd/containerd.sock)"),
		"providerID":               ifGiven(flags, flags.String, "provider-id", "the node's `ID` at its cloud provider"),
		"clusterDomain":            ifGiven(flags, flags.String, "cluster-domain", "the DNS `domain` of Services (default cluster.local)"),
		"clusterDNS":               ifGiven(flags, flags.StringSlice, "cluster-dns", "name servers for pods, in place of the built-in one"),
		"resolvConf":               ifGiven(flags, flags.String, "resolv-conf", "the `file` on which pods' resolv.conf builds (default /etc/resolv.conf)"),
		"allowedUnsafeSysctls":     ifGiven(flags, flags.StringSlice, "allowed-unsafe-sysctls", "further sysctls that pods may set, such as net.core.*"),
	}
}

// ifGiven defines a flag, and returns a function that gives its value or nil.
func ifGiven[T any](flags *pflag.FlagSet, define func(string, T, string) *T, name, usage string) func() any {
	var zero T
	value := define(name, zero, usage)
	return func() any {
		if !flags.Changed(name) {
			return nil
		}
		return *value
	}
}

func (f *kubeletFlags) load() (_ *nodeconfig.Settings, err error) {
	sources := f.sources
	sources.Identity.NodeName = strings.ToLower(strings.TrimSpace(sources.Identity.NodeName))
	sources.Identity.NodeLabels, sources.Overrides = pairs(f.labels), map[string]any{}
	if f.nodeIP != "" {
		if sources.Identity.NodeIP, err = netip.ParseAddr(f.nodeIP); err != nil {
			return nil, fmt.Errorf("--node-ip: %q is no address: give one IPv4 address of this machine", f.nodeIP)
		}
	}
	for field, given := range f.fields {
		if value := given(); value != nil {
			sources.Overrides[field] = value
		}
	}
	if f.taints != nil {
		taints := []corev1.Taint{}
		for _, text := range f.taints {
			label, effect, _ := strings.Cut(strings.TrimSpace(text), ":")
			key, value, _ := strings.Cut(label, "=")
			taints = append(taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
		}
		sources.Overrides["registerWithTaints"] = taints
	}
	return nodeconfig.Load(sources)
}
