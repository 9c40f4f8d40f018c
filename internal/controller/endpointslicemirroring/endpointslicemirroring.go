// Package endpointslicemirroring copies the Endpoints that users write for Services without a selector into
// EndpointSlices.
package endpointslicemirroring

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/backends"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/controller/slicing"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const (
	workers   = 5
	perSubset = 1000
)

// Definition is the EndpointSlice mirroring controller.
var Definition = controller.Definition{
	Name: "endpointslice-mirroring-controller", Aliases: []string{"endpointslicemirroring"},
	ServiceAccount: "endpointslicemirroring-controller", Start: start,
}

type reconciler struct {
	client    client.Interface
	publisher slicing.Publisher
	events    *events.Recorder
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{
		client: env.Client, events: env.Recorder("endpoint-slice-mirroring-controller"),
		publisher: slicing.Publisher{Client: env.Client, ManagedBy: "endpointslicemirroring-controller.k8s.io"},
	}
	names := queue.New(env.Queues, "mirrored endpoints", workers, r.sync)
	wake := func(old, current client.Object) { names.Add(controller.KeyOf(cmp.Or(current, old))) }
	return errors.Join(
		r.publisher.Watch(ctx, names.Add),
		env.Client.Subscribe(ctx, client.Services.Resource, wake),
		env.Client.Subscribe(ctx, client.Endpoints.Resource, wake),
	)
}

func (r *reconciler) sync(ctx context.Context, key controller.Key) error {
	service, serviceErr := client.Services.On(r.client).Get(ctx, key.Namespace, key.Name)
	endpoints, endpointsErr := client.Endpoints.On(r.client).Get(ctx, key.Namespace, key.Name)
	if err := errors.Join(controller.IgnoreNotFound(serviceErr), controller.IgnoreNotFound(endpointsErr)); err != nil {
		return err
	}
	var wanted slicing.Wanted
	if mirrored(service, endpoints) {
		var skipped int
		if wanted, skipped = mirror(endpoints); skipped > 0 {
			r.events.Warning(events.About(client.Endpoints.Resource, endpoints), "TooManyAddressesToMirror",
				"A max of %d addresses can be mirrored to EndpointSlices per Endpoints subset. %d addresses were skipped", perSubset, skipped)
		}
	}
	return r.publisher.Publish(ctx, key, wanted)
}

func mirrored(service *corev1.Service, endpoints *corev1.Endpoints) bool {
	if service == nil || endpoints == nil {
		return false
	}
	skip, _ := strconv.ParseBool(endpoints.Labels[discoveryv1.LabelSkipMirror]) // anything else means no
	return !skip && len(service.Spec.Selector) == 0 && endpoints.DeletionTimestamp == nil && !backends.HoldsLeaderLock(endpoints)
}

func mirror(endpoints *corev1.Endpoints) (wanted slicing.Wanted, skipped int) {
	wanted = slicing.Wanted{
		Owner: ownership.Of(client.Endpoints, endpoints), Labels: endpoints.Labels, Annotations: maps.Clone(endpoints.Annotations),
		Groups: slicing.Groups{}, PerSlice: perSubset,
	}
	delete(wanted.Annotations, corev1.LastAppliedConfigAnnotation)
	delete(wanted.Annotations, corev1.EndpointsLastChangeTriggerTime)
	for _, subset := range endpoints.Subsets {
		addresses := slices.Concat(subset.Addresses, subset.NotReadyAddresses)
		skipped += max(len(addresses)-perSubset, 0)
		for i, address := range addresses[:min(len(addresses), perSubset)] {
			if family := backends.Family(address.IP); family != "" {
				wanted.Groups.Add(family, subset.Ports, discoveryv1.Endpoint{
					Addresses: []string{address.IP}, Conditions: discoveryv1.EndpointConditions{Ready: new(i < len(subset.Addresses))},
					Hostname: controller.Optional(address.Hostname), NodeName: address.NodeName, TargetRef: address.TargetRef,
				})
			}
		}
	}
	return wanted, skipped
}
