package cluster

import (
	"context"
	"fmt"

	"github.com/pinnace-k8s/pinnace/internal/auth/rbac"
	"github.com/pinnace-k8s/pinnace/internal/bootstrap"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

// seed stores the default roles and flow control objects that are missing. They are many and large, so they bypass
// the write path. Roles are restored only here, so one that a user changes stays changed until the next start.
func (c *Cluster) seed(ctx context.Context) error {
	if c.origin != nil {
		return nil
	}
	var missing []registry.Fixed
	add := func(resource client.Resource, wanted object.Object) {
		if kind := c.registry.Catalog().ByResource(resource.GroupVersionResource); kind != nil {
			missing = append(missing, registry.Fixed{Kind: kind, Object: wanted})
		}
	}
	for _, role := range rbac.Defaults(c.release) {
		if existing, err := c.client.Get(ctx, role.Resource, role.Object.GetNamespace(), role.Object.GetName()); err != nil {
			add(role.Resource, role.Object)
		} else if err := role.Restore(ctx, c.client, existing); err != nil {
			c.note(fmt.Sprintf("cannot restore the default %s %s: %v", role.Resource.Kind, existing.GetName(), err))
		}
	}
	for _, o := range bootstrap.FlowControl(c.release) {
		if _, err := c.client.Get(ctx, o.Resource, "", o.Wanted.GetName()); err != nil {
			add(o.Resource, object.Copy(o.Wanted))
		}
	}
	if err := c.registry.Seed(missing); err != nil {
		return fmt.Errorf("cannot create the default roles and flow schemas: %w", err)
	}
	return nil
}
