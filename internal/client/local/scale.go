package local

import (
	"context"

	autoscalingv1 "k8s.io/api/autoscaling/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

func (c *localClient) GetScale(ctx context.Context, r client.Resource, namespace, name string) (*autoscalingv1.Scale, error) {
	t, err := c.target(r, "scale", namespace, name)
	if err == nil {
		err = c.registry.CatchUp(ctx)
	}
	if err != nil {
		return nil, err
	}
	obj, err := c.registry.Get(ctx, t, "")
	scale, _ := obj.(*autoscalingv1.Scale)
	return scale, err
}
