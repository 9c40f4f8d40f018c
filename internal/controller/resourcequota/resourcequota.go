// Package resourcequota reports in each quota's status how much of it is used.
package resourcequota

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	quotamath "k8s.io/apiserver/pkg/quota/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/allresources"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/usage"
)

// Definition describes the controller.
var Definition = controller.Definition{
	Name: "resourcequota-controller", Aliases: []string{"resourcequota"}, ServiceAccount: "resourcequota-controller", Start: start,
}

type accountant struct {
	controller.Env
	quotas    *controller.Loop[*corev1.ResourceQuota]
	resources *allresources.Set
	meters    controller.Memory[usage.Meter]
}

func start(ctx context.Context, env controller.Env) error {
	a := &accountant{Env: env}
	a.quotas = controller.NewLoop(env, client.ResourceQuotas, a.sync)
	a.resources = allresources.New(env, func() { a.quotas.AddWhere(ctx, "", func(*corev1.ResourceQuota) bool { return true }) })
	if err := a.resources.Start(ctx); err != nil {
		return err
	}
	if err := a.meters.ForgetRemoved(ctx, env.Client, client.ResourceQuotas.Resource); err != nil {
		return err
	}
	// Other objects are followed only once there is a quota.
	return a.quotas.StartWhere(ctx, func(*corev1.ResourceQuota) bool {
		a.resources.Watch(func(resource client.Resource, old, current client.Object) { a.noteChange(ctx, resource, old, current) })
		return true
	})
}

func (a *accountant) noteChange(ctx context.Context, resource client.Resource, old, current client.Object) {
	of := resource.GroupResource()
	if !resource.Namespaced || old != nil && current != nil && !usage.Varies(of) {
		return
	}
	a.quotas.AddWhere(ctx, controller.Versions(old, current)[0].GetNamespace(), func(quota *corev1.ResourceQuota) bool {
		return len(usage.Entries(quota, of)) > 0
	})
}

// sync leaves an entry out of status.used if no served resource counts towards it.
func (a *accountant) sync(ctx context.Context, quota *corev1.ResourceQuota) (wakeAt time.Time, err error) {
	counted := map[schema.GroupResource]bool{}
	for name := range quota.Spec.Hard {
		if of, ok := usage.ResourceFor(name); ok {
			counted[of] = true
		}
	}
	used := corev1.ResourceList{}
	for _, resource := range a.resources.Resources() {
		if !resource.Namespaced || !counted[resource.GroupResource()] {
			continue
		}
		objects, err := a.Client.List(ctx, resource, quota.Namespace)
		if err != nil {
			return wakeAt, err
		}
		reading := a.meters.Of(quota).Read(a.Release, quota, resource.GroupResource(), objects, a.Clock.Now())
		maps.Copy(used, reading.Used)
		wakeAt = controller.Earliest(wakeAt, reading.Expires)
	}
	if quotamath.Equals(quota.Status.Hard, quota.Spec.Hard) && quotamath.Equals(quota.Status.Used, used) {
		return wakeAt, nil
	}
	updated := object.Shallow(quota)
	updated.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: used}
	_, err = a.quotas.Objects.UpdateStatus(ctx, updated)
	return wakeAt, controller.IgnoreNotFound(err)
}
