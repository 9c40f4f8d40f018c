package proxy

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

type endpoint struct {
	host string
	port int32
	pod  *corev1.ObjectReference
}

// ServiceResolver finds where webhooks and aggregated servers that are named by a Service listen.
type ServiceResolver struct{ Client client.Interface }

// ResolveEndpoint picks one ready endpoint. It implements k8s.io/apiserver's webhook.ServiceResolver.
func (s ServiceResolver) ResolveEndpoint(namespace, name string, port int32) (*url.URL, error) {
	ctx, number := context.Background(), strconv.Itoa(int(port))
	service, err := client.Services.On(s.Client).Get(ctx, namespace, name)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("service %q not found", name)
	} else if err != nil {
		return nil, err
	}
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return location("https", service.Spec.ExternalName, number), nil
	}
	endpoints, err := endpointsOf(ctx, s.Client, namespace, name, number)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if len(endpoints) == 0 {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("no endpoints available for service %q", name))
	}
	return location("https", endpoints[0].host, strconv.Itoa(int(endpoints[0].port))), nil
}

// podBehind picks an endpoint that really is a pod, so that writing Endpoints does not open other hosts to the proxy.
func podBehind(ctx context.Context, c client.Interface, namespace, name, port string) (*endpoint, error) {
	endpoints, err := endpointsOf(ctx, c, namespace, name, port)
	for _, e := range endpoints {
		if e.pod == nil || e.pod.Kind != "Pod" {
			continue
		}
		pod, err := client.Pods.On(c).Get(ctx, e.pod.Namespace, e.pod.Name)
		if err == nil && slices.Contains(pod.Status.PodIPs, corev1.PodIP{IP: e.host}) {
			return &e, nil
		}
	}
	return nil, err
}

// endpointsOf returns, shuffled, the ready endpoints of a Service's port, which is a name or a number.
func endpointsOf(ctx context.Context, c client.Interface, namespace, name, port string) ([]endpoint, error) {
	service, err := client.Services.On(c).Get(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	if number, err := strconv.ParseInt(port, 10, 32); err == nil {
		i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return int64(p.Port) == number })
		if i < 0 {
			return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("no service port %d found for service %q", number, name))
		}
		port = service.Spec.Ports[i].Name
	}
	listed, err := client.Endpoints.On(c).Get(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	var endpoints []endpoint
	for _, subset := range listed.Subsets {
		for _, target := range subset.Ports {
			for _, address := range subset.Addresses {
				if target.Name == port {
					endpoints = append(endpoints, endpoint{host: address.IP, port: target.Port, pod: address.TargetRef})
				}
			}
		}
	}
	rand.Shuffle(len(endpoints), func(i, j int) { endpoints[i], endpoints[j] = endpoints[j], endpoints[i] })
	return endpoints, nil
}
