package namespace

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// aggregatedRecheck is how soon an aggregated server is asked again, since it sends no word.
const aggregatedRecheck = time.Second

// emptyAggregated deletes what aggregated servers keep in a namespace, and returns what they still have.
func (r *reconciler) emptyAggregated(ctx context.Context, namespace string) (remaining []item, err error) {
	resources, err := r.aggregatedResources(ctx)
	if err != nil || len(resources) == 0 {
		return nil, err
	}
	api, err := dynamic.NewForConfig(r.env.Aggregated)
	if err != nil {
		return nil, err
	}
	background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	for _, resource := range resources {
		objects := api.Resource(resource.GroupVersionResource).Namespace(namespace)
		list, err := objects.List(ctx, metav1.ListOptions{})
		if err != nil {
			return remaining, fmt.Errorf("%s: %w", resource.GroupResource(), err)
		}
		for _, obj := range list.Items {
			if remaining = append(remaining, item{resource, &obj}); obj.GetDeletionTimestamp() != nil {
				continue
			}
			if err := objects.Delete(ctx, obj.GetName(), background); controller.IgnoreNotFound(err) != nil {
				return remaining, err
			}
		}
	}
	return remaining, nil
}

// aggregatedResources passes over a server that is not available. It may well have run in the namespace that is being
// deleted, which would then never go.
func (r *reconciler) aggregatedResources(ctx context.Context) (found []client.Resource, err error) {
	registrations, served := r.resources.OfOwner(metav1.OwnerReference{APIVersion: apiregistrationv1.SchemeGroupVersion.String(), Kind: "APIService"})
	if !served || r.env.Aggregated == nil {
		return nil, nil
	}
	services, err := client.Kind[*apiregistrationv1.APIService]{Resource: registrations}.On(r.env.Client).List(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, service := range services {
		if service.Spec.Service == nil || !slices.ContainsFunc(service.Status.Conditions, isAvailable) {
			continue
		}
		version := schema.GroupVersion{Group: service.Spec.Group, Version: service.Spec.Version}
		server, err := discovery.NewDiscoveryClientForConfig(r.env.Aggregated)
		if err != nil {
			return nil, err
		}
		list, err := server.ServerResourcesForGroupVersion(version.String())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", version, err)
		}
		for _, offered := range list.APIResources {
			resource := client.Resource{GroupVersionResource: version.WithResource(offered.Name), Kind: offered.Kind, Namespaced: true}
			known := slices.ContainsFunc(found, func(other client.Resource) bool { return other.GroupResource() == resource.GroupResource() })
			if offered.Namespaced && !known && !strings.Contains(offered.Name, "/") && slices.Contains(offered.Verbs, "list") && slices.Contains(offered.Verbs, "delete") {
				found = append(found, resource)
			}
		}
	}
	return found, nil
}

func isAvailable(c apiregistrationv1.APIServiceCondition) bool {
	return c.Type == apiregistrationv1.Available && c.Status == apiregistrationv1.ConditionTrue
}
