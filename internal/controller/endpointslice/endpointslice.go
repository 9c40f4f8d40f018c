// Package endpointslice lists the pods behind each Service in EndpointSlices.
package endpointslice

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/backends"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/controller/slicing"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

const perSlice = 100

// Definition is the EndpointSlice controller.
var Definition = controller.Definition{
	Name: "endpointslice-controller", Aliases: []string{"endpointslice"}, ServiceAccount: "endpointslice-controller", Start: start,
}

type reconciler struct {
	env       controller.Env
	publisher slicing.Publisher
	events    *events.Recorder
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{
		env: env, events: env.Recorder("endpoint-slice-controller"),
		publisher: slicing.Publisher{Client: env.Client, ManagedBy: "endpointslice-controller.k8s.io"},
	}
	loop := controller.NewLoop(env, client.Services, r.sync)
	return errors.Join(
		backends.WakeOnPods(ctx, env.Client, loop),
		r.publisher.Watch(ctx, loop.Add),
		client.Nodes.On(env.Client).Subscribe(ctx, func(old, current *corev1.Node) {
			if old != nil && current != nil && old.Labels[corev1.LabelTopologyZone] == current.Labels[corev1.LabelTopologyZone] {
				return
			}
			pods, _ := client.Pods.On(env.Client).Lookup(ctx, client.PodsByNode, cmp.Or(current, old).Name) // read from memory
			for _, pod := range pods {
				backends.WakeFor(ctx, loop, pod)
			}
		}),
		loop.Objects.Subscribe(ctx, func(old, current *corev1.Service) {
			if current != nil && wantsAutomaticHints(current) && (old == nil || !wantsAutomaticHints(old)) {
				r.events.Warning(events.About(client.Services.Resource, current), "TopologyAwareHintsDisabled",
					"Pinnace does not allocate hints in proportion to CPU; remove the annotation and set spec.trafficDistribution to PreferClose")
			}
		}),
		loop.StartWhere(ctx, backends.Selects),
	)
}

func wantsAutomaticHints(service *corev1.Service) bool {
	mode := cmp.Or(service.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints], service.Annotations[corev1.AnnotationTopologyMode])
	return strings.EqualFold(mode, "auto")
}

func (r *reconciler) sync(ctx context.Context, service *corev1.Service) (time.Time, error) {
	if !backends.Selects(service) || service.DeletionTimestamp != nil && slices.Contains(service.Finalizers, metav1.FinalizerDeleteDependents) {
		return time.Time{}, nil
	}
	pods, err := backends.Pods(ctx, r.env.Client, service)
	if err != nil {
		return time.Time{}, err
	}
	groups := groupsFor(r.asUnderstood(service), pods, func(name string) *corev1.Node {
		node, _ := client.Nodes.On(r.env.Client).Get(ctx, "", name) // nil if there is none
		return node
	})
	err = r.publisher.Publish(ctx, controller.KeyOf(service), slicing.Wanted{
		Owner: ownership.Of(client.Services, service), Labels: backends.Labels(service), Groups: groups, PerSlice: perSlice,
		Annotations: map[string]string{corev1.EndpointsLastChangeTriggerTime: backends.TriggerTime(service, pods)},
	})
	if err != nil && !apierrors.IsConflict(err) && !controller.NamespaceTerminating(err) {
		r.events.Warning(events.About(client.Services.Resource, service), "FailedToUpdateEndpointSlices",
			"Error updating Endpoint Slices for Service %s/%s: %v", service.Namespace, service.Name, err)
	}
	return time.Time{}, err
}

// asUnderstood leaves out a distribution that was stored under a later version.
func (r *reconciler) asUnderstood(service *corev1.Service) *corev1.Service {
	distribution := service.Spec.TrafficDistribution
	if distribution == nil || *distribution == corev1.ServiceTrafficDistributionPreferClose || r.env.Release.Enabled("PreferSameTrafficDistribution") {
		return service
	}
	plain := *service
	plain.Spec.TrafficDistribution = nil
	return &plain
}

func groupsFor(service *corev1.Service, pods []*corev1.Pod, nodeNamed func(string) *corev1.Node) slicing.Groups {
	groups := slicing.Groups{}
	for _, family := range service.Spec.IPFamilies {
		before := len(groups)
		for _, pod := range pods {
			// A pod whose node is gone cannot be reached, whatever its status says.
			ip, node := backends.IP(pod, family), nodeNamed(pod.Spec.NodeName)
			if ip != "" && (node != nil || service.Spec.PublishNotReadyAddresses) {
				groups.Add(family, backends.Ports(service, pod), endpointFor(service, pod, ip, node))
			}
		}
		if len(groups) == before {
			groups.Add(family, nil) // an empty slice tells "no backends" from "not looked at yet"
		}
	}
	return groups
}

func endpointFor(service *corev1.Service, pod *corev1.Pod, ip string, node *corev1.Node) discoveryv1.Endpoint {
	serving, terminating := podstate.Ready(pod), pod.DeletionTimestamp != nil
	ready := service.Spec.PublishNotReadyAddresses || serving && !terminating
	endpoint := discoveryv1.Endpoint{
		Addresses: []string{ip}, TargetRef: backends.Reference(pod),
		Conditions: discoveryv1.EndpointConditions{Ready: &ready, Serving: &serving, Terminating: &terminating},
		Hostname:   controller.Optional(backends.Hostname(service, pod)), NodeName: controller.Optional(pod.Spec.NodeName),
	}
	if node != nil {
		endpoint.Zone = controller.Optional(node.Labels[corev1.LabelTopologyZone])
	}
	if ready && service.Spec.TrafficDistribution != nil && !wantsAutomaticHints(service) {
		endpoint.Hints = hintsFor(*service.Spec.TrafficDistribution, endpoint)
	}
	return endpoint
}

// hintsFor names the endpoint's zone for every distribution, since a node that has no endpoint falls back on that.
func hintsFor(distribution string, endpoint discoveryv1.Endpoint) *discoveryv1.EndpointHints {
	var hints discoveryv1.EndpointHints
	if endpoint.Zone != nil {
		hints.ForZones = []discoveryv1.ForZone{{Name: *endpoint.Zone}}
	}
	if endpoint.NodeName != nil && distribution == corev1.ServiceTrafficDistributionPreferSameNode {
		hints.ForNodes = []discoveryv1.ForNode{{Name: *endpoint.NodeName}}
	}
	if hints.ForZones == nil && hints.ForNodes == nil {
		return nil
	}
	return &hints
}
