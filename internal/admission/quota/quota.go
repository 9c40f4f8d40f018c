// Package quota holds the ResourceQuota plugin. It measures what is stored, not what a quota's status says, and lets
// the writes that add to a namespace's use through one at a time. So a quota is never exceeded, and never refuses
// what fits.
package quota

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apiserver/pkg/admission"
	quotamath "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/inflight"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/internal/usage"
)

type plugin struct {
	client  client.Interface
	release *release.Release
	clock   clock.PassiveClock

	turns  turns
	meters sync.Map // a *usage.Meter by quota UID, used only during its namespace's turn
}

// charge is what a write would add to one quota.
type charge struct {
	quota   *corev1.ResourceQuota
	amounts corev1.ResourceList
}

// New returns the plugin. It must be the last in the chain, because it keeps other writes waiting until this one ends.
func New(c client.Interface, r *release.Release, workloadTime clock.PassiveClock) admission.ValidationInterface {
	return &plugin{client: c, release: r, clock: workloadTime}
}

func (*plugin) Handles(operation admission.Operation) bool { return operation != admission.Connect }

func (p *plugin) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if gone, ok := a.GetOldObject().(*corev1.ResourceQuota); ok && a.GetOperation() == admission.Delete {
		p.meters.Delete(gone.UID)
	}
	obj, ok := a.GetObject().(client.Object)
	if !ok || !mayUseMore(a) {
		return nil
	}
	quotas, err := client.ResourceQuotas.On(p.client).List(ctx, a.GetNamespace())
	if err != nil || len(quotas) == 0 {
		return err
	}
	if err := p.checkStated(a, quotas); err != nil {
		return admission.NewForbidden(a, err)
	}
	now := p.clock.Now()
	charges := p.chargesFor(a, obj, quotas, now)
	if len(charges) == 0 {
		return nil
	}
	endTurn := p.turns.take(a.GetNamespace())
	defer inflight.Defer(ctx, endTurn)
	inflight.TakeTurn(ctx, a.GetNamespace())
	stored, err := p.client.List(ctx, client.Resource{GroupVersionResource: a.GetResource()}, a.GetNamespace())
	if err != nil {
		return err
	}
	for _, c := range charges {
		meter, _ := p.meters.LoadOrStore(c.quota.UID, &usage.Meter{})
		reading := meter.(*usage.Meter).Read(p.release, c.quota, a.GetResource().GroupResource(), stored, now)
		if err := c.checkFits(reading.Used); err != nil {
			return admission.NewForbidden(a, err)
		}
	}
	return nil
}

func mayUseMore(a admission.Attributes) bool {
	switch {
	case a.GetNamespace() == "":
		return false
	case a.GetOperation() == admission.Create:
		return a.GetSubresource() == ""
	}
	return usage.Varies(a.GetResource().GroupResource()) && (a.GetSubresource() == "" || a.GetSubresource() == "resize")
}

// checkStated refuses a new or resized pod that does not say how much it uses of what a quota limits.
func (p *plugin) checkStated(a admission.Attributes, quotas []*corev1.ResourceQuota) error {
	pod, ok := a.GetObject().(*corev1.Pod)
	if !ok || a.GetOperation() == admission.Update && a.GetSubresource() == "" {
		return nil
	}
	for _, quota := range quotas {
		var missing []string
		for _, entry := range usage.Entries(quota, client.Pods.GroupResource()) {
			if containers := usage.Unstated(p.release, pod, entry); len(containers) > 0 {
				missing = append(missing, fmt.Sprintf("%s for: %s", entry, strings.Join(containers, ",")))
			}
		}
		if len(missing) > 0 && usage.InScope(quota, pod) {
			return fmt.Errorf("failed quota: %s: must specify %s", quota.Name, strings.Join(missing, "; "))
		}
	}
	return nil
}

func (p *plugin) chargesFor(a admission.Attributes, obj client.Object, quotas []*corev1.ResourceQuota, now time.Time) []charge {
	of := a.GetResource().GroupResource()
	var charges []charge
	for _, quota := range quotas {
		entries := usage.Entries(quota, of)
		if len(entries) == 0 {
			continue
		}
		amounts := quotamath.Mask(usage.Of(p.release, quota, of, obj, now), entries)
		if old, ok := a.GetOldObject().(client.Object); ok {
			amounts = quotamath.Subtract(amounts, usage.Of(p.release, quota, of, old, now))
		}
		maps.DeleteFunc(amounts, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.Sign() <= 0 })
		if len(amounts) > 0 {
			charges = append(charges, charge{quota, amounts})
		}
	}
	return charges
}

func (c charge) checkFits(used corev1.ResourceList) error {
	after := quotamath.Mask(quotamath.Add(used, c.amounts), quotamath.ResourceNames(c.amounts))
	fits, exceeded := quotamath.LessThanOrEqual(after, c.quota.Spec.Hard)
	if fits {
		return nil
	}
	slices.Sort(exceeded)
	describe := func(amounts corev1.ResourceList) string {
		var parts []string
		for _, name := range exceeded {
			parts = append(parts, fmt.Sprintf("%s=%s", name, new(amounts[name].DeepCopy())))
		}
		return strings.Join(parts, ",")
	}
	return fmt.Errorf("exceeded quota: %s, requested: %s, used: %s, limited: %s", c.quota.Name, describe(c.amounts), describe(used), describe(c.quota.Spec.Hard))
}
