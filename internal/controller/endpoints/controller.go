// Package endpoints lists the pods behind each Service in its Endpoints object.
package endpoints

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/backends"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

// Definition is the Endpoints controller.
var Definition = controller.Definition{Name: "endpoints-controller", Aliases: []string{"endpoint"}, ServiceAccount: "endpoint-controller", Start: start}

type reconciler struct {
	env       controller.Env
	endpoints client.Typed[*corev1.Endpoints]
	events    *events.Recorder
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{env: env, endpoints: client.Endpoints.On(env.Client), events: env.Recorder("endpoint-controller")}
	services := controller.NewLoop(env, client.Services, r.sync)
	leftovers := controller.NewLoop(env, client.Endpoints, r.deleteIfLeftOver)
	err := errors.Join(
		backends.WakeOnPods(ctx, env.Client, services),
		r.endpoints.Subscribe(ctx, func(old, current *corev1.Endpoints) {
			if current == nil {
				services.Add(controller.KeyOf(old))
			} else if old == nil && metav1.HasAnnotation(current.ObjectMeta, corev1.EndpointsLastChangeTriggerTime) {
				// Its Service may have gone while it was being written, or while the server was down.
				leftovers.Add(controller.KeyOf(current))
			}
		}),
		services.Objects.Subscribe(ctx, func(old, current *corev1.Service) {
			if current == nil {
				leftovers.Add(controller.KeyOf(old))
			}
		}),
	)
	return errors.Join(err, services.StartWhere(ctx, backends.Selects))
}

func (r *reconciler) deleteIfLeftOver(ctx context.Context, endpoints *corev1.Endpoints) (time.Time, error) {
	_, err := client.Services.On(r.env.Client).GetLatest(ctx, endpoints.Namespace, endpoints.Name)
	if apierrors.IsNotFound(err) {
		err = controller.Delete(ctx, r.env.Client, client.Endpoints.Resource, endpoints)
	}
	return time.Time{}, err
}

func (r *reconciler) sync(ctx context.Context, service *corev1.Service) (time.Time, error) {
	if !backends.Selects(service) {
		return time.Time{}, nil
	}
	pods, err := backends.Pods(ctx, r.env.Client, service)
	if err != nil {
		return time.Time{}, err
	}
	existing, err := r.endpoints.Get(ctx, service.Namespace, service.Name)
	if controller.IgnoreNotFound(err) != nil {
		return time.Time{}, err
	}
	wanted, verb := endpointsFor(service, pods, existing), "Update"
	switch {
	case existing == nil:
		verb = "Create"
		_, err = r.endpoints.Create(ctx, wanted)
	case !upToDate(existing, wanted):
		_, err = r.endpoints.Update(ctx, wanted)
	}
	if err != nil && !apierrors.IsConflict(err) && !controller.NamespaceTerminating(err) {
		r.events.Warning(events.About(client.Endpoints.Resource, wanted), "FailedTo"+verb+"Endpoint",
			"Failed to %s endpoint %s/%s: %v", strings.ToLower(verb), service.Namespace, service.Name, err)
	}
	return time.Time{}, err
}
