package clusterdns

import (
	"context"
	"errors"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

var (
	servicesByIP = &client.Index{Keys: func(obj client.Object) []string { return obj.(*corev1.Service).Spec.ClusterIPs }}

	slicesByAddress = &client.Index{Keys: func(obj client.Object) (addresses []string) {
		for _, endpoint := range obj.(*discoveryv1.EndpointSlice).Endpoints {
			addresses = append(addresses, endpoint.Addresses...)
		}
		return addresses
	}}
)

// apiDirectory reads the API for one query. A failure is kept, so that it is not answered as an absence.
type apiDirectory struct {
	ctx    context.Context
	client client.Interface
	own    netip.Addr // the name server's address
	err    error
}

func (d *apiDirectory) found(err error) bool {
	if !apierrors.IsNotFound(err) {
		d.err = errors.Join(d.err, err)
	}
	return err == nil
}

func (d *apiDirectory) hasNamespace(name string) bool {
	_, err := client.Namespaces.On(d.client).Get(d.ctx, "", name)
	return d.found(err)
}

func (d *apiDirectory) service(namespace, name string) *corev1.Service {
	service, err := client.Services.On(d.client).Get(d.ctx, namespace, name)
	if d.found(err) {
		return service
	}
	if namespace == metav1.NamespaceSystem && name == "kube-dns" { // Proxies such as nginx are given their resolver by this name.
		return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: corev1.ServiceSpec{ClusterIPs: []string{d.own.String()}}}
	}
	return nil
}

func (d *apiDirectory) slicesOf(service *corev1.Service) []*discoveryv1.EndpointSlice {
	endpointSlices, err := client.EndpointSlices.On(d.client).Lookup(d.ctx, client.SlicesByService, service.Namespace+"/"+service.Name)
	d.found(err)
	return endpointSlices
}

func (d *apiDirectory) servicesAt(address netip.Addr) []*corev1.Service {
	services, err := client.Services.On(d.client).Lookup(d.ctx, servicesByIP, address.String())
	d.found(err)
	endpointSlices, err := client.EndpointSlices.On(d.client).Lookup(d.ctx, slicesByAddress, address.String())
	d.found(err)
	for _, slice := range endpointSlices {
		if name := slice.Labels[discoveryv1.LabelServiceName]; name != "" {
			if service := d.service(slice.Namespace, name); service != nil {
				services = append(services, service)
			}
		}
	}
	return services
}
