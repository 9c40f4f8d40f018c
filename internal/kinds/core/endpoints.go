package core

import (
	"cmp"
	"net"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var endpoints = kinds.Define(kinds.Spec[*corev1.Endpoints]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "Endpoints", Resource: "endpoints",
		Deprecation: "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice", DeprecatedIn: 33, ShortNames: []string{"ep"},
		Namespaced: true, CreateOnUpdate: true,
	},
	Default: func(_ *release.Release, e *corev1.Endpoints) {
		for _, subset := range e.Subsets {
			for i, port := range subset.Ports {
				subset.Ports[i].Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
			}
		}
	},
	Rules: kinds.Rules[*corev1.Endpoints]{Validate: validateEndpoints},
	Columns: []kinds.Column[*corev1.Endpoints]{
		kinds.NameColumn[*corev1.Endpoints](),
		{Name: "Endpoints", Description: corev1.Endpoints{}.SwaggerDoc()["subsets"], Cell: endpointsCell},
		kinds.AgeColumn[*corev1.Endpoints](),
	},
})

func validateEndpoints(_ *kinds.Request, e, _ *corev1.Endpoints) field.ErrorList {
	var errs field.ErrorList
	for i, subset := range e.Subsets {
		path := field.NewPath("subsets").Index(i)
		if len(subset.Addresses)+len(subset.NotReadyAddresses) == 0 {
			errs = append(errs, field.Required(path, "must specify `addresses` or `notReadyAddresses`"))
		}
		errs = append(errs, validateEndpointAddresses(subset.Addresses, path.Child("addresses"))...)
		errs = append(errs, validateEndpointAddresses(subset.NotReadyAddresses, path.Child("notReadyAddresses"))...)
		for j, port := range subset.Ports {
			at := path.Child("ports").Index(j)
			errs = append(errs, validatePortName(port.Name, len(subset.Ports), at.Child("name"))...)
			errs = append(errs, kinds.PortNumber(at.Child("port"), port.Port)...)
			errs = append(errs, kinds.PortProtocols(at, port.Protocol, port.AppProtocol)...)
		}
	}
	return errs
}

func validateEndpointAddresses(addresses []corev1.EndpointAddress, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, address := range addresses {
		at := path.Index(i)
		errs = append(errs, kinds.IP(at.Child("ip"), address.IP)...)
		if address.Hostname != "" {
			errs = append(errs, kinds.DNSLabel(at.Child("hostname"), address.Hostname)...)
		}
		if address.NodeName != nil {
			errs = append(errs, kinds.DNSSubdomain(at.Child("nodeName"), *address.NodeName)...)
		}
		errs = append(errs, kinds.RoutableIP(at.Child("ip"), address.IP)...)
	}
	return errs
}

func endpointsCell(e *corev1.Endpoints, _ time.Time) any {
	if len(e.Subsets) == 0 {
		return "<none>"
	}
	// Every address goes with every port, which can be far too many to list before abridging.
	var first []string
	total := 0
	for _, subset := range e.Subsets {
		count := len(subset.Addresses) * max(len(subset.Ports), 1)
		for i := 0; i < count && len(first) < kinds.CellItems; i++ {
			target := subset.Addresses[i%len(subset.Addresses)].IP
			if len(subset.Ports) > 0 {
				target = net.JoinHostPort(target, strconv.Itoa(int(subset.Ports[i/len(subset.Addresses)].Port)))
			}
			first = append(first, target)
		}
		total += count
	}
	return kinds.Abridge(first, total)
}
