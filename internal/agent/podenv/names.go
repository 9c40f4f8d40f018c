package podenv

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

const (
	maxHostname      = 63
	maxKernelName    = 64
	maxNameservers   = 3
	hostsFileHeading = "# Kubernetes-managed hosts file"
)

func shortName(pod *corev1.Pod) string {
	name := cmp.Or(pod.Spec.Hostname, pod.Name)
	return strings.TrimRight(name[:min(len(name), maxHostname)], "-.")
}

// fullName is empty for a pod with no subdomain.
func fullName(pod *corev1.Pod, clusterDomain string) string {
	if pod.Spec.Subdomain == "" {
		return ""
	}
	return strings.Join([]string{shortName(pod), pod.Spec.Subdomain, pod.Namespace, "svc", clusterDomain}, ".")
}

// Hostname is the name that the kernel reports inside a pod that has its own network.
func Hostname(pod *corev1.Pod, clusterDomain string) (string, error) {
	full := fullName(pod, clusterDomain)
	if full == "" || !ptr.Deref(pod.Spec.SetHostnameAsFQDN, false) {
		return shortName(pod), nil
	}
	if len(full) > maxKernelName {
		return "", fmt.Errorf("failed to construct FQDN from pod hostname and cluster domain, FQDN %s is too long (%d characters is the max, %d characters requested)", full, maxKernelName, len(full))
	}
	return full, nil
}

// HostsFile is a pod's /etc/hosts. A pod on the host's network builds on the node's file.
func HostsFile(pod *corev1.Pod, podIPs []string, nodeFile, clusterDomain string) string {
	var out strings.Builder
	if pod.Spec.HostNetwork {
		out.WriteString(hostsFileHeading + " (host network).\n" + nodeFile)
	} else {
		out.WriteString(hostsFileHeading + ".\n127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n" +
			"fe00::0\tip6-localnet\nfe00::0\tip6-mcastprefix\nfe00::1\tip6-allnodes\nfe00::2\tip6-allrouters\n")
		names := strings.TrimPrefix(fullName(pod, clusterDomain)+"\t"+shortName(pod), "\t")
		for _, ip := range podIPs {
			fmt.Fprintf(&out, "%s\t%s\n", ip, names)
		}
	}
	if len(pod.Spec.HostAliases) > 0 {
		out.WriteString("\n# Entries added by HostAliases.\n")
	}
	for _, alias := range pod.Spec.HostAliases {
		fmt.Fprintf(&out, "%s\t%s\n", alias.IP, strings.Join(alias.Hostnames, "\t"))
	}
	return out.String()
}

// WantsClusterDNS reports whether a pod's policy asks for the cluster's own name server.
func WantsClusterDNS(pod *corev1.Pod) bool {
	policy := pod.Spec.DNSPolicy
	return policy == corev1.DNSClusterFirstWithHostNet || policy == corev1.DNSClusterFirst && !pod.Spec.HostNetwork
}

// Resolver is the content of a resolv.conf.
type Resolver struct{ Servers, Searches, Options []string }

// ParseResolver reads a resolv.conf.
func ParseResolver(text string) Resolver {
	var r Resolver
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		switch words[0] {
		case "nameserver":
			r.Servers = append(r.Servers, words[1])
		case "search":
			r.Searches = slices.DeleteFunc(words[1:], func(domain string) bool { return domain == "." })
		case "options":
			r.Options = append(r.Options, words[1:]...)
		}
	}
	return r
}

// OnlyLoopback reports whether a pod with its own network could reach none of the servers.
func (r Resolver) OnlyLoopback() bool {
	return !slices.ContainsFunc(r.Servers, func(server string) bool {
		address, err := netip.ParseAddr(server)
		return err == nil && !address.IsLoopback()
	})
}

// For applies a pod's dnsPolicy and dnsConfig to the node's resolver. clusterDNS is empty if there is none.
func (r Resolver) For(pod *corev1.Pod, clusterDNS []string, clusterDomain string) Resolver {
	switch {
	case pod.Spec.DNSPolicy == corev1.DNSNone:
		r = Resolver{}
	case WantsClusterDNS(pod) && len(clusterDNS) > 0:
		searches := []string{pod.Namespace + ".svc." + clusterDomain, "svc." + clusterDomain, clusterDomain}
		r = Resolver{Servers: clusterDNS, Searches: append(searches, r.Searches...), Options: []string{"ndots:5"}}
	}
	config := ptr.Deref(pod.Spec.DNSConfig, corev1.PodDNSConfig{})
	merged := Resolver{Servers: union(r.Servers, config.Nameservers), Searches: union(r.Searches, config.Searches), Options: slices.Clone(r.Options)}
	merged.Servers = merged.Servers[:min(len(merged.Servers), maxNameservers)]
	for _, option := range config.Options {
		merged.Options = slices.DeleteFunc(merged.Options, func(old string) bool {
			name, _, _ := strings.Cut(old, ":")
			return name == option.Name
		})
		merged.Options = append(merged.Options, strings.TrimSuffix(option.Name+":"+ptr.Deref(option.Value, ""), ":"))
	}
	return merged
}

func union(first, second []string) []string {
	var all []string
	for _, item := range slices.Concat(first, second) {
		if !slices.Contains(all, item) {
			all = append(all, item)
		}
	}
	return all
}
