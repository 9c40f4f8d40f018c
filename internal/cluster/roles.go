package cluster

import (
	"context"
	"fmt"

	"github.com/pinnace-k8s/pinnace/internal/auth/rbac"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

// reconcileRoles runs at start only, so a default role that a user changes stays changed until the next one.
func (c *Cluster) reconcileRoles(ctx context.Context) error {
	var missing []object.Object
	var kindOf []*kinds.Kind
	for _, wanted := range rbac.Defaults(c.release) {
		kind := c.registry.Catalog().ByResource(wanted.Resource.GroupVersionResource)
		if kind == nil {
			continue
		}
		name := wanted.Object.GetName()
		if existing, err := c.client.Get(ctx, wanted.Resource, wanted.Object.GetNamespace(), name); err != nil {
			missing, kindOf = append(missing, wanted.Object), append(kindOf, kind)
		} else if err := wanted.Restore(ctx, c.client, existing); err != nil {
			c.note(fmt.Sprintf("cannot restore the default %s %s: %v", kind.Name, name, err))
		}
	}
	if err := c.registry.Seed(missing, func(i int) *kinds.Kind { return kindOf[i] }); err != nil {
		return fmt.Errorf("cannot create the default roles: %w", err)
	}
	return nil
}
