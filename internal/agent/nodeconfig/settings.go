// Package nodeconfig reads what a user would tell a kubelet: a KubeletConfiguration, its drop-in files, and flags.
package nodeconfig

import (
	"net/netip"
	"slices"

	kubeletconfig "k8s.io/kubelet/config/v1beta1"
)

// Settings are a node's configuration, with Kubernetes' defaults filled in. Nobody changes them once they are loaded.
type Settings struct {
	kubeletconfig.KubeletConfiguration
	Identity
	stated []string
}

// Identity is what the kubelet takes only from flags.
type Identity struct {
	// NodeName is empty for the host's name.
	NodeName string
	// NodeIP is zero for the address of the node's bridge.
	NodeIP     netip.Addr
	NodeLabels map[string]string
	// CloudProvider is empty or ExternalCloud.
	CloudProvider string
}

// ExternalCloud leaves it to a cloud controller manager to initialize the node.
const ExternalCloud = "external"

// Default returns the settings of a user who has set nothing.
func Default() *Settings { return &Settings{KubeletConfiguration: defaults()} }

// OrDefault lets nil stand for Default.
func (s *Settings) OrDefault() *Settings {
	if s == nil {
		return Default()
	}
	return s
}

// Customized reports whether the user has set anything.
func (s *Settings) Customized() bool {
	return len(s.stated)+len(s.NodeLabels) > 0 || s.NodeName != "" || s.NodeIP.IsValid() || s.CloudProvider != ""
}

// Stated reports whether the user gave a value to a top-level field, which is named as in the file.
func (s *Settings) Stated(field string) bool { return slices.Contains(s.stated, field) }
