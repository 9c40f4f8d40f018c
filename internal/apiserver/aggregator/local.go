package aggregator

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/discovery"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

// managedLabel marks the APIServices that the server keeps itself.
const managedLabel = "kube-aggregator.kubernetes.io/automanaged"

// keepLocalServices keeps an APIService for each version in the catalog.
func (a *Aggregator) keepLocalServices(ctx context.Context, leader client.Interface, queues *queue.Group) error {
	syncs := queue.New(queues, "local apiservices", 1, func(ctx context.Context, _ struct{}) error { return a.syncLocalServices(ctx, leader) })
	a.Registry.SubscribeCatalog(ctx, func(*registry.Catalog) { syncs.Add(struct{}{}) })
	return apiServices.On(leader).Subscribe(ctx, func(_, current *apiregistrationv1.APIService) {
		if current == nil {
			syncs.Add(struct{}{})
		}
	})
}

func (a *Aggregator) syncLocalServices(ctx context.Context, leader client.Interface) error {
	services, missing := apiServices.On(leader), localServices(a.Registry.Catalog())
	existing, err := services.List(ctx, "")
	if err != nil {
		return err
	}
	for _, service := range existing {
		if missing[service.Name] == nil && service.Labels[managedLabel] != "" {
			err = errors.Join(err, services.Delete(ctx, "", service.Name, *metav1.NewRVDeletionPrecondition(service.ResourceVersion)))
		}
		delete(missing, service.Name)
	}
	var writers errgroup.Group
	for _, service := range missing {
		writers.Go(func() error {
			_, err := services.Create(ctx, service)
			return err
		})
	}
	return errors.Join(err, writers.Wait())
}

func localServices(catalog *registry.Catalog) map[string]*apiregistrationv1.APIService {
	services := map[string]*apiregistrationv1.APIService{}
	for _, kind := range catalog.Kinds() {
		name, managed := nameOf(kind.GroupVersion), "onstart"
		if services[name] != nil || kind.GroupVersion.Group == apiregistrationv1.GroupName {
			continue
		}
		if kind.Custom != nil {
			managed = "true"
		}
		service := &apiregistrationv1.APIService{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{managedLabel: managed}},
			Spec:       apiregistrationv1.APIServiceSpec{Group: kind.GroupVersion.Group, Version: kind.GroupVersion.Version},
		}
		service.Spec.GroupPriorityMinimum, service.Spec.VersionPriority = discovery.Priority(kind)
		services[name] = service
	}
	return services
}
