package nodeconfig

import (
	"fmt"

	"github.com/pinnace-k8s/pinnace/internal/release"
)

// CheckGates refuses a field whose feature is off.
func (s *Settings) CheckGates(r *release.Release) error {
	for field, gate := range map[string]string{"tracing": "KubeletTracing", "crashLoopBackOff": "KubeletCrashLoopBackOffMax"} {
		if s.Stated(field) && !r.Enabled(gate) {
			return fmt.Errorf("invalid kubelet configuration: %s needs the feature gate %s: turn it on, or remove the field", field, gate)
		}
	}
	return nil
}
