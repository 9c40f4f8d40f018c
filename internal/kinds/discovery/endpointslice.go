// Package discovery holds the kinds of discovery.k8s.io.
package discovery

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	maxEndpoints = 1000
	maxAddresses = 100
	maxPorts     = 20000
	maxHints     = 8
)

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind { return []*kinds.Kind{endpointSlice} }

var endpointSlice = kinds.Define(kinds.Spec[*discoveryv1.EndpointSlice]{
	Info: kinds.Info{
		GroupVersion: discoveryv1.SchemeGroupVersion, Name: "EndpointSlice", Resource: "endpointslices", Namespaced: true,
	},
	Default: func(_ *release.Release, s *discoveryv1.EndpointSlice) {
		for i := range s.Ports {
			kinds.DefaultPointer(&s.Ports[i].Name, "")
			kinds.DefaultPointer(&s.Ports[i].Protocol, corev1.ProtocolTCP)
		}
	},
	Rules: kinds.Rules[*discoveryv1.EndpointSlice]{Prepare: prepareSlice, Validate: validateSlice, Warn: warnSlice},
	// Labels count, since one of them ties the slice to its Service.
	SpecChanged: func(s, old *discoveryv1.EndpointSlice) bool {
		return !maps.Equal(s.Labels, old.Labels) ||
			!apiequality.Semantic.DeepEqual(s.Endpoints, old.Endpoints) || !apiequality.Semantic.DeepEqual(s.Ports, old.Ports)
	},
	Columns: sliceColumns(),
})

func prepareSlice(r *kinds.Request, s, old *discoveryv1.EndpointSlice) {
	keepHints := r.Enabled("TopologyAwareHints") ||
		old != nil && slices.ContainsFunc(old.Endpoints, func(e discoveryv1.Endpoint) bool { return e.Hints != nil })
	for i := range s.Endpoints {
		// Only v1beta1, which is gone, could write it.
		s.Endpoints[i].DeprecatedTopology = nil
		if !keepHints {
			s.Endpoints[i].Hints = nil
		}
	}
}

func validateSlice(_ *kinds.Request, s, old *discoveryv1.EndpointSlice) field.ErrorList {
	path := field.NewPath("addressType")
	errs := kinds.RequireOneOf(path, s.AddressType, discoveryv1.AddressTypeFQDN, discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6)
	errs = append(errs, validateEndpoints(s, field.NewPath("endpoints"))...)
	errs = append(errs, validatePorts(s.Ports, field.NewPath("ports"))...)
	if old != nil {
		errs = append(errs, apivalidation.ValidateImmutableField(s.AddressType, old.AddressType, path)...)
	}
	return errs
}

func validateEndpoints(s *discoveryv1.EndpointSlice, path *field.Path) field.ErrorList {
	if len(s.Endpoints) > maxEndpoints {
		return field.ErrorList{field.TooMany(path, len(s.Endpoints), maxEndpoints)}
	}
	var errs field.ErrorList
	for i, endpoint := range s.Endpoints {
		at := path.Index(i)
		if count := len(endpoint.Addresses); count == 0 {
			errs = append(errs, field.Required(at.Child("addresses"), "must contain at least 1 address"))
		} else if count > maxAddresses {
			errs = append(errs, field.TooMany(at.Child("addresses"), count, maxAddresses))
		}
		for j, address := range endpoint.Addresses {
			errs = append(errs, validateAddress(s.AddressType, address, at.Child("addresses").Index(j))...)
		}
		if endpoint.NodeName != nil {
			errs = append(errs, kinds.DNSSubdomain(at.Child("nodeName"), *endpoint.NodeName)...)
		}
		if endpoint.Hostname != nil {
			errs = append(errs, kinds.DNSLabel(at.Child("hostname"), *endpoint.Hostname)...)
		}
		if endpoint.Hints != nil {
			errs = append(errs, validateZoneHints(endpoint.Hints.ForZones, at.Child("hints", "forZones"))...)
			errs = append(errs, validateNodeHints(endpoint.Hints.ForNodes, at.Child("hints", "forNodes"))...)
		}
	}
	return errs
}

func validateAddress(addressType discoveryv1.AddressType, address string, path *field.Path) field.ErrorList {
	var fits bool
	switch addressType {
	case discoveryv1.AddressTypeIPv4:
		fits = netutils.IsIPv4String(address)
	case discoveryv1.AddressTypeIPv6:
		fits = netutils.IsIPv6String(address)
	case discoveryv1.AddressTypeFQDN:
		return validation.IsFullyQualifiedDomainName(path, address)
	default:
		return nil
	}
	var errs field.ErrorList
	if !fits {
		errs = append(errs, field.Invalid(path, address, "must be a valid "+string(addressType)+" address"))
	}
	return append(errs, kinds.RoutableIP(path, address)...)
}

func validateZoneHints(zones []discoveryv1.ForZone, path *field.Path) field.ErrorList {
	if len(zones) > maxHints {
		return field.ErrorList{field.TooMany(path, len(zones), maxHints)}
	}
	var errs field.ErrorList
	for i, zone := range kinds.Repeats(zones) {
		errs = append(errs, field.Duplicate(path.Index(i).Child("name"), zone.Name))
	}
	for i, zone := range zones {
		errs = append(errs, kinds.Invalid(path.Index(i).Child("name"), zone.Name, validation.IsValidLabelValue(zone.Name))...)
	}
	return errs
}

func validateNodeHints(nodes []discoveryv1.ForNode, path *field.Path) field.ErrorList {
	if len(nodes) > maxHints {
		return field.ErrorList{field.TooMany(path, len(nodes), maxHints)}
	}
	return append(kinds.Unique(path, "name", kinds.Map(nodes, func(node discoveryv1.ForNode) string { return node.Name })),
		kinds.Each(path, nodes, func(path *field.Path, node discoveryv1.ForNode) field.ErrorList {
			return kinds.DNSSubdomain(path.Child("name"), node.Name)
		})...)
}

func validatePorts(ports []discoveryv1.EndpointPort, path *field.Path) field.ErrorList {
	if len(ports) > maxPorts {
		return field.ErrorList{field.TooMany(path, len(ports), maxPorts)}
	}
	var errs field.ErrorList
	names := sets.New[string]()
	for i, port := range ports {
		at, name := path.Index(i), *port.Name
		if name != "" {
			errs = append(errs, kinds.DNSLabel(at.Child("name"), name)...)
		}
		if names.Has(name) {
			errs = append(errs, field.Duplicate(at.Child("name"), name))
		}
		names.Insert(name)
		errs = append(errs, kinds.PortProtocols(at, *port.Protocol, port.AppProtocol)...)
	}
	return errs
}

func warnSlice(_ *kinds.Request, s, old *discoveryv1.EndpointSlice) []string {
	if old == nil && s.AddressType == discoveryv1.AddressTypeFQDN {
		return []string{"spec.addressType: FQDN endpoints are deprecated"}
	}
	return nil
}

func sliceColumns() []kinds.Column[*discoveryv1.EndpointSlice] {
	doc := discoveryv1.EndpointSlice{}.SwaggerDoc()
	return []kinds.Column[*discoveryv1.EndpointSlice]{
		kinds.NameColumn[*discoveryv1.EndpointSlice](),
		{Name: "AddressType", Description: doc["addressType"], Cell: func(s *discoveryv1.EndpointSlice, _ time.Time) any {
			return string(s.AddressType)
		}},
		{Name: "Ports", Description: doc["ports"], Cell: func(s *discoveryv1.EndpointSlice, _ time.Time) any {
			var ports []string
			for _, port := range s.Ports {
				if port.Port != nil {
					ports = append(ports, strconv.Itoa(int(*port.Port)))
				} else {
					ports = append(ports, *port.Name)
				}
			}
			return cmp.Or(kinds.Abridge(ports, len(ports)), "<unset>")
		}},
		{Name: "Endpoints", Description: doc["endpoints"], Cell: func(s *discoveryv1.EndpointSlice, _ time.Time) any {
			var addresses []string
			for _, endpoint := range s.Endpoints {
				addresses = append(addresses, endpoint.Addresses...)
			}
			return cmp.Or(kinds.Abridge(addresses, len(addresses)), "<unset>")
		}},
		kinds.AgeColumn[*discoveryv1.EndpointSlice](),
	}
}
