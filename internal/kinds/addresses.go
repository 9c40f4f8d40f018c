package kinds

import (
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
)

// IP checks an address as leniently as Kubernetes does in its older fields, where leading zeros are allowed.
func IP(path *field.Path, text string) field.ErrorList {
	return validation.IsValidIPForLegacyField(path, text, false, nil)
}

// CIDR checks a range as leniently as IP does, and allows bits beyond the prefix.
func CIDR(path *field.Path, text string) field.ErrorList {
	return validation.IsValidCIDRForLegacyField(path, text, false, nil)
}

// RoutableIP refuses an address that traffic to a Service must never be sent to.
func RoutableIP(path *field.Path, text string) field.ErrorList {
	var problem string
	switch ip := netutils.ParseIPSloppy(text); {
	case ip == nil:
		problem = "must be a valid IP address"
	case ip.IsUnspecified():
		problem = "may not be unspecified (" + text + ")"
	case ip.IsLoopback():
		problem = "may not be in the loopback range (127.0.0.0/8, ::1/128)"
	case ip.IsLinkLocalUnicast():
		problem = "may not be in the link-local range (169.254.0.0/16, fe80::/10)"
	case ip.IsLinkLocalMulticast():
		problem = "may not be in the link-local multicast range (224.0.0.0/24, ff02::/10)"
	default:
		return nil
	}
	return field.ErrorList{field.Invalid(path, text, problem)}
}

// IPAllocation names the allocation of a valid address, however it is spelled.
func IPAllocation(text string) string { return "ip/" + netutils.ParseIPSloppy(text).String() }

// LoadBalancerAddress checks the ip and hostname fields, either of which may be empty, of the entry at path.
func LoadBalancerAddress(path *field.Path, ip, hostname string) field.ErrorList {
	var errs field.ErrorList
	if ip != "" {
		errs = IP(path.Child("ip"), ip)
	}
	if hostname != "" {
		errs = append(errs, Invalid(path.Child("hostname"), hostname, validation.IsDNS1123Subdomain(hostname))...)
	}
	return append(errs, NotAnIP(path.Child("hostname"), hostname)...)
}

// NotAnIP refuses an address where a host's name belongs.
func NotAnIP(path *field.Path, host string) field.ErrorList {
	if netutils.ParseIPSloppy(host) == nil {
		return nil
	}
	return field.ErrorList{field.Invalid(path, host, "must be a DNS name, not an IP address")}
}
