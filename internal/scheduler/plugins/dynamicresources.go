package plugins

import (
	"context"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// dynamicResources keeps a pod that claims devices from running without them.
type dynamicResources struct{ onlyThePodMatters }

func (dynamicResources) Filter(_ context.Context, pod *scheduling.Pod, _ []*scheduling.Node) (scheduling.NodeTest, error) {
	if len(pod.Spec.ResourceClaims) > 0 {
		return nil, scheduling.RejectUnresolvable("pod has resourceClaims, and device allocation is not supported by this scheduler")
	}
	return nil, nil
}
