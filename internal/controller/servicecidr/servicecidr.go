// Package servicecidr reports whether a ServiceCIDR is ready, and keeps one that is deleted while its addresses need it.
package servicecidr

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

const finalizer = "networking.k8s.io/service-cidr-finalizer"

type serviceCIDR = networkingv1beta1.ServiceCIDR

// Definition is the controller.
var Definition = controller.Definition{Name: "service-cidr-controller", ServiceAccount: "service-cidrs-controller", Start: start}

type keeper struct {
	controller.Env
	ranges client.Typed[*serviceCIDR]
}

func start(ctx context.Context, env controller.Env) error {
	if !env.Release.Enabled("MultiCIDRServiceAllocator") {
		return nil
	}
	k := keeper{env, client.ServiceCIDRs.On(env.Client)}
	loop := controller.NewLoop(env, client.ServiceCIDRs, k.sync)
	retryDeleted := func() { loop.AddWhere(ctx, "", isDeleted) }
	return errors.Join(
		controller.IgnoreNotFound(k.ranges.Subscribe(ctx, func(_, _ *serviceCIDR) { retryDeleted() })),
		client.Services.On(env.Client).Subscribe(ctx, func(old, current *corev1.Service) {
			if old != nil && (current == nil || !slices.Equal(old.Spec.ClusterIPs, current.Spec.ClusterIPs)) {
				retryDeleted()
			}
		}),
		controller.IgnoreNotFound(loop.Start(ctx)))
}

func isDeleted(c *serviceCIDR) bool { return c.DeletionTimestamp != nil }

func (k keeper) sync(ctx context.Context, c *serviceCIDR) (_ time.Time, err error) {
	switch protected := slices.Contains(c.Finalizers, finalizer); {
	case !isDeleted(c) && !protected:
		err = k.setFinalizers(ctx, c, append(slices.Clone(c.Finalizers), finalizer))
	case !isDeleted(c):
		err = k.setReady(ctx, c, metav1.Condition{Status: metav1.ConditionTrue, Message: "Kubernetes Service CIDR is ready"})
	case protected:
		err = k.release(ctx, c)
	}
	return time.Time{}, err
}

// release lets a deleted range go once each cluster IP in it is also in one that stays.
func (k keeper) release(ctx context.Context, c *serviceCIDR) error {
	all, err := k.ranges.List(ctx, "")
	if err != nil {
		return err
	}
	services, err := client.Services.On(k.Client).List(ctx, "")
	if err != nil {
		return err
	}
	needs := func(ip string) bool {
		return contains(c, ip) && !slices.ContainsFunc(all, func(other *serviceCIDR) bool { return !isDeleted(other) && contains(other, ip) })
	}
	if slices.ContainsFunc(services, func(s *corev1.Service) bool { return slices.ContainsFunc(client.ServicesByClusterIP.Keys(s), needs) }) {
		return k.setReady(ctx, c, metav1.Condition{
			Status: metav1.ConditionFalse, Reason: networkingv1beta1.ServiceCIDRReasonTerminating,
			Message: "There are still IPAddresses referencing the ServiceCIDR, please remove them or create a new ServiceCIDR",
		})
	}
	return k.setFinalizers(ctx, c, controller.Without(c.Finalizers, finalizer))
}

func contains(c *serviceCIDR, ip string) bool {
	return slices.ContainsFunc(c.Spec.CIDRs, func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(netip.MustParseAddr(ip)) })
}

func (k keeper) setFinalizers(ctx context.Context, c *serviceCIDR, finalizers []string) error {
	c = c.DeepCopy()
	c.Finalizers = finalizers
	_, err := k.ranges.Update(ctx, c)
	return err
}

func (k keeper) setReady(ctx context.Context, c *serviceCIDR, ready metav1.Condition) error {
	c = c.DeepCopy()
	ready.Type, ready.LastTransitionTime = networkingv1beta1.ServiceCIDRConditionReady, metav1.NewTime(k.Clock.Now())
	if !meta.SetStatusCondition(&c.Status.Conditions, ready) {
		return nil
	}
	_, err := k.ranges.UpdateStatus(ctx, c)
	return err
}
