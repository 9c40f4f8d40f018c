package clusterdns

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
)

const (
	ttl = 5 // seconds
	// schemaVersion is that of Kubernetes' specification of service discovery by DNS.
	schemaVersion = "1.1.0"
)

// A directory is the cluster's objects, as far as names come from them.
type directory interface {
	hasNamespace(name string) bool
	// service returns nil if there is none.
	service(namespace, name string) *corev1.Service
	slicesOf(service *corev1.Service) []*discoveryv1.EndpointSlice
	// servicesAt finds the Services that have this address as their cluster IP or as an endpoint.
	servicesAt(address netip.Addr) []*corev1.Service
}

// A zone makes records of the directory.
type zone struct {
	directory
	domain string // with its final dot
}

func header(name string, kind uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: ttl}
}

func (z zone) authority() dns.RR {
	return &dns.SOA{
		Hdr: header(z.domain, dns.TypeSOA), Ns: "ns.dns." + z.domain, Mbox: "hostmaster." + z.domain,
		Serial: 1, Refresh: 7200, Retry: 1800, Expire: 86400, Minttl: ttl,
	}
}

// records returns those of all types for a name in the cluster's domain. A name can exist and have none.
func (z zone) records(name string) (found []dns.RR, exists bool) {
	labels := dns.SplitDomainName(strings.ToLower(name))
	labels = labels[:len(labels)-dns.CountLabel(z.domain)]
	slices.Reverse(labels)
	switch {
	case len(labels) == 0:
		return []dns.RR{z.authority()}, true
	case len(labels) == 1 && labels[0] == "dns-version":
		return []dns.RR{&dns.TXT{Hdr: header(name, dns.TypeTXT), Txt: []string{schemaVersion}}}, true
	case labels[0] != "svc" && labels[0] != "pod":
		return nil, false
	case len(labels) <= 2:
		return nil, len(labels) == 1 || z.hasNamespace(labels[1])
	case labels[0] == "pod":
		if len(labels) == 3 && z.hasNamespace(labels[1]) {
			found = addressRecords(name, strings.ReplaceAll(labels[2], "-", "."), strings.ReplaceAll(labels[2], "-", ":"))
		}
		return found, len(found) > 0
	}
	service := z.service(labels[1], labels[2])
	if service == nil {
		return nil, false
	}
	return z.serviceRecords(name, service, z.slicesOf(service), labels[3:])
}

// serviceRecords takes the labels that precede the Service's name, from right to left.
func (z zone) serviceRecords(name string, service *corev1.Service, endpointSlices []*discoveryv1.EndpointSlice, labels []string) (found []dns.RR, exists bool) {
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		if len(labels) > 0 {
			return nil, false
		}
		return []dns.RR{&dns.CNAME{Hdr: header(name, dns.TypeCNAME), Target: dns.Fqdn(service.Spec.ExternalName)}}, true
	}
	isPort := len(labels) > 0 && strings.HasPrefix(labels[0], "_")
	candidates := z.targets(service, endpointSlices)
	if len(labels) == 1 && !isPort {
		candidates = slices.DeleteFunc(z.endpoints(service, endpointSlices), func(t target) bool { return t.name != labels[0]+"."+z.serviceName(service) })
		labels = nil
	}
	for _, t := range candidates {
		if len(labels) == 0 {
			found = append(found, addressRecords(name, t.address)...)
		}
		for _, port := range t.ports {
			portLabels := []string{"_" + strings.ToLower(string(port.Protocol)), "_" + port.Name}
			if len(labels) <= len(portLabels) && slices.Equal(labels, portLabels[:len(labels)]) {
				found = append(found, &dns.SRV{Hdr: header(name, dns.TypeSRV), Weight: 100, Port: uint16(port.Port), Target: t.name})
			}
		}
	}
	return dns.Dedup(found, nil), len(found) > 0
}

// A target is an address of a Service, with its name and its ports.
type target struct {
	name, address string
	ports         []corev1.ServicePort
}

func (z zone) serviceName(service *corev1.Service) string {
	return service.Name + "." + service.Namespace + ".svc." + z.domain
}

// targets are a Service's cluster IPs, or its endpoints if it is headless.
func (z zone) targets(service *corev1.Service, endpointSlices []*discoveryv1.EndpointSlice) (found []target) {
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		return z.endpoints(service, endpointSlices)
	}
	for _, ip := range service.Spec.ClusterIPs {
		found = append(found, target{z.serviceName(service), ip, service.Spec.Ports})
	}
	return found
}

// endpoints names each ready endpoint for its host name, or else for its address.
func (z zone) endpoints(service *corev1.Service, endpointSlices []*discoveryv1.EndpointSlice) (found []target) {
	for _, slice := range endpointSlices {
		var ports []corev1.ServicePort
		for _, port := range slice.Ports {
			if port.Port != nil {
				ports = append(ports, corev1.ServicePort{Name: ptr.Deref(port.Name, ""), Protocol: ptr.Deref(port.Protocol, corev1.ProtocolTCP), Port: *port.Port})
			}
		}
		for _, endpoint := range slice.Endpoints {
			if slice.AddressType == discoveryv1.AddressTypeFQDN || len(endpoint.Addresses) == 0 || !ptr.Deref(endpoint.Conditions.Ready, true) {
				continue
			}
			address := endpoint.Addresses[0]
			host := cmp.Or(ptr.Deref(endpoint.Hostname, ""), strings.ReplaceAll(strings.ReplaceAll(address, ".", "-"), ":", "-"))
			found = append(found, target{host + "." + z.serviceName(service), address, ports})
		}
	}
	return found
}

// addressRecords skips texts that are no addresses.
func addressRecords(name string, texts ...string) (found []dns.RR) {
	for _, text := range texts {
		switch address, _ := netip.ParseAddr(text); {
		case address.Is4():
			found = append(found, &dns.A{Hdr: header(name, dns.TypeA), A: address.AsSlice()})
		case address.Is6():
			found = append(found, &dns.AAAA{Hdr: header(name, dns.TypeAAAA), AAAA: address.AsSlice()})
		}
	}
	return found
}

// reversedAddress is invalid unless the name is that of a whole IPv4 address in in-addr.arpa.
func reversedAddress(name string) netip.Addr {
	digits, found := strings.CutSuffix(strings.ToLower(name), ".in-addr.arpa.")
	if address, _ := netip.ParseAddr(digits); found && address.Is4() {
		b := address.As4()
		return netip.AddrFrom4([4]byte{b[3], b[2], b[1], b[0]})
	}
	return netip.Addr{}
}

func (z zone) pointerRecords(name string, address netip.Addr) (found []dns.RR) {
	for _, service := range z.servicesAt(address) {
		for _, t := range append(z.targets(service, nil), z.endpoints(service, z.slicesOf(service))...) {
			if t.address == address.String() {
				found = append(found, &dns.PTR{Hdr: header(name, dns.TypePTR), Ptr: t.name})
			}
		}
	}
	return dns.Dedup(found, nil)
}
