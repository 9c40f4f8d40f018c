package slicing

import (
	"context"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/parallel"
)

var slicesByService = &client.Index{Keys: func(obj client.Object) []string {
	set := obj.GetLabels()
	return []string{serviceKey(set[discoveryv1.LabelManagedBy], obj.GetNamespace(), set[discoveryv1.LabelServiceName])}
}}

func serviceKey(manager, namespace, service string) string {
	return manager + "/" + namespace + "/" + service
}

// Publisher writes the slices that carry one value of the managed-by label, and touches no others.
type Publisher struct {
	Client    client.Interface
	ManagedBy string
}

// Watch calls wake with the key of the Service of each of the publisher's slices that changes.
func (p Publisher) Watch(ctx context.Context, wake func(controller.Key)) error {
	return client.EndpointSlices.On(p.Client).Subscribe(ctx, func(old, current *discoveryv1.EndpointSlice) {
		for _, slice := range controller.Versions(old, current) {
			if slice.Labels[discoveryv1.LabelManagedBy] == p.ManagedBy {
				wake(controller.Key{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]})
			}
		}
	})
}

// Publish makes a Service's slices hold what is wanted. The zero Wanted deletes them.
func (p Publisher) Publish(ctx context.Context, service controller.Key, wanted Wanted) error {
	endpointSlices := client.EndpointSlices.On(p.Client)
	existing, err := endpointSlices.Lookup(ctx, slicesByService, serviceKey(p.ManagedBy, service.Namespace, service.Name))
	if err != nil {
		return err
	}
	wanted.Labels = labels.Merge(wanted.Labels, labels.Set{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: p.ManagedBy})
	changes := Plan(wanted, existing)
	// Deletions come last, so that an endpoint that moves is never missing.
	err = parallel.Each(changes.Write, func(slice *discoveryv1.EndpointSlice) (err error) {
		if slice.Name == "" {
			_, err = endpointSlices.Create(ctx, slice)
		} else {
			_, err = endpointSlices.Update(ctx, slice)
		}
		return err
	})
	if err != nil {
		return err
	}
	return parallel.Each(changes.Delete, func(slice *discoveryv1.EndpointSlice) error {
		return controller.Delete(ctx, p.Client, client.EndpointSlices.Resource, slice)
	})
}
