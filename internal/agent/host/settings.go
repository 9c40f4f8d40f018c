package host

import (
	"fmt"
	"os"
	goruntime "runtime"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pinnace-k8s/pinnace/internal/agent/podenv"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

func (m *machine) maxPods() int64 {
	settings := m.config.Settings
	if settings.PodsPerCore > 0 {
		return min(int64(settings.MaxPods), int64(settings.PodsPerCore)*int64(goruntime.NumCPU()))
	}
	return int64(settings.MaxPods)
}

func (m *machine) logConfig(path string) runtime.LogConfig {
	size := resource.MustParse(m.config.Settings.ContainerLogMaxSize)
	return runtime.LogConfig{Path: path, MaxBytes: size.Value(), MaxFiles: int(*m.config.Settings.ContainerLogMaxFiles)}
}

// clusterDNS returns the name servers of pods that want the cluster's.
func (m *machine) clusterDNS() []string {
	if servers := m.config.Settings.ClusterDNS; len(servers) > 0 || !m.config.DNS.IsValid() {
		return servers
	}
	return []string{m.config.DNS.String()}
}

// resolver is a pod's resolv.conf.
func (m *machine) resolver(pod *corev1.Pod) (podenv.Resolver, error) {
	settings := m.config.Settings
	var node podenv.Resolver
	if !settings.Stated("resolvConf") {
		node = hostResolver(pod.Spec.HostNetwork)
	} else if path := *settings.ResolverConfig; path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return node, fmt.Errorf("the node's resolvConf: %w", err)
		}
		node = podenv.ParseResolver(string(text))
	}
	return node.For(pod, m.clusterDNS(), settings.ClusterDomain), nil
}

// hostResolver looks behind systemd-resolved's stub, which a pod with its own network cannot reach.
func hostResolver(hostNetwork bool) podenv.Resolver {
	text, _ := os.ReadFile("/etc/resolv.conf")
	resolver := podenv.ParseResolver(string(text))
	if !hostNetwork && resolver.OnlyLoopback() {
		if text, err := os.ReadFile("/run/systemd/resolve/resolv.conf"); err == nil {
			return podenv.ParseResolver(string(text))
		}
	}
	return resolver
}
