package host

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/agent/podenv"
)

// A Firewall enforces the NetworkPolicies of the node's pods.
type Firewall interface {
	// Guard returns once the pod's policies are in force at its addresses.
	Guard(ctx context.Context, pod *corev1.Pod, ips []string) error
	// Release says that the pod has no address any more.
	Release(uid types.UID)
}

// guard comes before each start of a container, since nothing else in a sandbox sends or listens.
func (s *site) guard(ctx context.Context, facts podenv.Facts) error {
	if s.config.Firewall == nil {
		return nil
	}
	return s.config.Firewall.Guard(ctx, facts.Pod, facts.PodIPs)
}

func (s *site) unguard() {
	if s.config.Firewall != nil {
		s.config.Firewall.Release(s.uid)
	}
}
