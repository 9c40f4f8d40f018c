package cluster

import (
	"slices"

	"github.com/pinnace-k8s/pinnace/internal/api/vpa"
	"github.com/pinnace-k8s/pinnace/internal/controller/manager"
	"github.com/pinnace-k8s/pinnace/internal/registry/custom"
	"github.com/pinnace-k8s/pinnace/internal/sizing"
)

// selectedControllers leaves the vertical autoscaler, which Kubernetes lacks, out of upstream's defaults. The first
// mention of a controller decides, so it can still be asked for by name.
func (c Config) selectedControllers() []string {
	switch {
	case !c.Release.UpstreamDefaults:
		return c.Controllers
	case c.Controllers == nil:
		return []string{"*", "-" + sizing.Controller}
	}
	return slices.Concat(c.Controllers, []string{"-" + sizing.Controller})
}

func (c *Cluster) scalesVertically() bool {
	return manager.Enabled(c.config.Controllers, sizing.Controller)
}

// standIns are the custom resources that are served with nothing installed.
func (c *Cluster) standIns() []custom.StandIn {
	if !c.scalesVertically() {
		return nil
	}
	return []custom.StandIn{
		{Definition: vpa.AutoscalerDefinition(), Native: custom.WithSchema(vpa.AutoscalerSchema)},
		{Definition: vpa.CheckpointDefinition(), Native: custom.WithSchema(vpa.CheckpointSchema)},
	}
}
