package plugins

import (
	"context"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// nodeName exists for the profiles that list it. A pod that names its node never reaches the scheduler.
type nodeName struct{}

func (nodeName) Filter(context.Context, *scheduling.Pod, []*scheduling.Node) (scheduling.NodeTest, error) {
	return nil, nil
}
