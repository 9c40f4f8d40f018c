package cluster

import (
	"fmt"
	"strings"
)

// noteIgnoredSettings tells the user what of the kubelet's configuration has no effect.
func (c *Cluster) noteIgnoredSettings() {
	if ignored := c.config.Settings.Ignored(); len(ignored) > 0 {
		c.note(fmt.Sprintf("these fields of the kubelet configuration have no effect in Pinnace: %s", strings.Join(ignored, ", ")))
	}
}
