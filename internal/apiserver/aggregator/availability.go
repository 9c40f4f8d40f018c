package aggregator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/discovery"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/codec"
)

// Another server sends no word when it fails or gains a resource, so it has to be asked.
const (
	recheckInterval = 30 * time.Second
	probeTimeout    = 5 * time.Second
)

type condition = apiregistrationv1.APIServiceCondition

func unavailable(reason, format string, args ...any) condition {
	return condition{Type: apiregistrationv1.Available, Status: apiregistrationv1.ConditionFalse, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func available(reason, message string) condition {
	return condition{Type: apiregistrationv1.Available, Status: apiregistrationv1.ConditionTrue, Reason: reason, Message: message}
}

// check routes an APIService's requests before it reports it as available.
func (a *Aggregator) check(ctx context.Context, name string) error {
	service, err := apiServices.On(a.Client).Get(ctx, "", name)
	if apierrors.IsNotFound(err) {
		a.publish(name, nil)
		return nil
	} else if err != nil {
		return err
	}
	if service.Spec.Service == nil {
		a.publish(name, nil)
		return a.report(ctx, service, available("Local", "Local APIServices are always available"))
	}
	next := *a.remoteFor(service)
	verdict, reachable := a.checkBackend(ctx, service.Spec.Service)
	var probeErr error
	if reachable {
		var resources []metav1.APIResource
		if resources, probeErr = a.probe(ctx, &next); probeErr != nil {
			verdict = unavailable("FailedDiscoveryCheck", "failing or missing response from %v", probeErr)
		} else {
			verdict, next.version.Resources = available("Passed", "all checks passed"), resources
		}
		a.checks.AddAfter(name, recheckInterval)
	}
	next.version.Stale = verdict.Status != apiregistrationv1.ConditionTrue
	a.publish(name, &next)
	if err := a.report(ctx, service, verdict); err != nil {
		return err
	}
	return probeErr // a server that is just starting is asked again soon
}

// remoteFor publishes a new or changed APIService at once, so that a change of its backend is not missed.
func (a *Aggregator) remoteFor(service *apiregistrationv1.APIService) *remote {
	spec := service.Spec
	if known := a.lookup(service.Name); known != nil && reflect.DeepEqual(known.spec, spec) {
		return known
	}
	fresh := &remote{spec: spec, transport: a.newTransport(spec), version: discovery.Version{
		GroupVersion:  schema.GroupVersion{Group: spec.Group, Version: spec.Version},
		GroupPriority: spec.GroupPriorityMinimum, Priority: spec.VersionPriority, Stale: true,
	}}
	a.publish(service.Name, fresh)
	return fresh
}

func portOf(backend *apiregistrationv1.ServiceReference) int32 { return ptr.Deref(backend.Port, 443) }

func (a *Aggregator) checkBackend(ctx context.Context, backend *apiregistrationv1.ServiceReference) (fault condition, ok bool) {
	where := fmt.Sprintf("service/%s in %q", backend.Name, backend.Namespace)
	service, err := client.Services.On(a.Client).Get(ctx, backend.Namespace, backend.Name)
	if err != nil {
		return unavailable("ServiceNotFound", "%s is not present", where), false
	}
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return fault, true
	}
	i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == portOf(backend) })
	if i < 0 {
		return unavailable("ServicePortError", "%s is not listening on port %d", where, portOf(backend)), false
	}
	if _, err := client.Endpoints.On(a.Client).Get(ctx, backend.Namespace, backend.Name); err != nil {
		return unavailable("EndpointsNotFound", "cannot find endpoints for %s", where), false
	}
	if _, err := a.Resolver.ResolveEndpoint(backend.Namespace, backend.Name, portOf(backend)); err != nil {
		return unavailable("MissingEndpoints", "endpoints for %s have no addresses with port name %q", where, service.Spec.Ports[i].Name), false
	}
	return fault, true
}

func (a *Aggregator) probe(ctx context.Context, r *remote) ([]metav1.APIResource, error) {
	target, err := a.locate(r)
	if err != nil {
		return nil, fmt.Errorf("service/%s: %w", r.spec.Service.Name, err)
	}
	target.Path = "/apis/" + r.version.String()
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return nil, err
	}
	vouchFor(request.Header, &user.DefaultInfo{Name: "system:kube-aggregator", Groups: []string{user.SystemPrivilegedGroup}})
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		// Only the innermost cause is stable: the rest names ports, and would rewrite the condition each time.
		return nil, fmt.Errorf("%s: %w", target, innermost(err))
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, fmt.Errorf("%s: bad status from %[1]s: %d", target, response.StatusCode)
	}
	var list metav1.APIResourceList
	_ = json.NewDecoder(io.LimitReader(response.Body, codec.MaxBodyBytes)).Decode(&list) // any answer makes it available
	return list.APIResources, nil
}

func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func (a *Aggregator) report(ctx context.Context, service *apiregistrationv1.APIService, verdict condition) error {
	reporter := a.reporter.Load()
	if reporter == nil {
		return nil
	}
	service = service.DeepCopy()
	verdict.LastTransitionTime = metav1.NewTime(a.Clock.Now())
	conditions := service.Status.Conditions
	if i := slices.IndexFunc(conditions, func(c condition) bool { return c.Type == verdict.Type }); i < 0 {
		service.Status.Conditions = append(conditions, verdict)
	} else {
		if conditions[i].Status == verdict.Status {
			verdict.LastTransitionTime = conditions[i].LastTransitionTime
		}
		if conditions[i] == verdict {
			return nil
		}
		conditions[i] = verdict
	}
	_, err := apiServices.On(*reporter).UpdateStatus(ctx, service)
	return err
}
