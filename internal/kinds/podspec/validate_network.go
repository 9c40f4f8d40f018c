package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// The limits of resolv.conf.
const (
	maxNameservers      = 3
	maxSearchPaths      = 32
	maxSearchListLength = 2048
)

func (c *checker) hostNetworkPorts(path *field.Path) {
	if !c.spec.HostNetwork {
		return
	}
	for i := range c.spec.Containers {
		for j, port := range c.spec.Containers[i].Ports {
			// A template may leave the host port to the pod's defaults.
			if port.HostPort != port.ContainerPort && port.HostPort != 0 {
				c.Invalid(path.Index(i).Child("ports").Index(j).Child("hostPort"), port.HostPort, "must match `containerPort` when `hostNetwork` is true")
			}
		}
	}
}

func (c *checker) dnsConfig(path *field.Path) {
	config, mandatory := c.spec.DNSConfig, c.spec.DNSPolicy == corev1.DNSNone
	switch {
	case config == nil:
		if mandatory {
			c.Missing(path, "must provide `dnsConfig` when `dnsPolicy` is None")
		}
		return
	case mandatory && len(config.Nameservers) == 0:
		c.Missing(path.Child("nameservers"), "must provide at least one DNS nameserver when `dnsPolicy` is None")
		return
	case len(config.Nameservers) > maxNameservers:
		c.Invalid(path.Child("nameservers"), config.Nameservers, fmt.Sprintf("must not have more than %d nameservers", maxNameservers))
	}
	for i, server := range config.Nameservers {
		c.Add(kinds.IP(path.Child("nameservers").Index(i), server)...)
	}
	c.searches(path.Child("searches"), config.Searches)
	for i, option := range config.Options {
		if option.Name == "" {
			c.Missing(path.Child("options").Index(i), "must not be empty")
		}
	}
}

func (c *checker) searches(path *field.Path, searches []string) {
	if len(searches) > maxSearchPaths {
		c.Invalid(path, searches, fmt.Sprintf("must not have more than %d search paths", maxSearchPaths))
	}
	if len(strings.Join(searches, " ")) > maxSearchListLength {
		c.Invalid(path, searches, fmt.Sprintf("must not have more than %d characters (including spaces) in the search list", maxSearchListLength))
	}
	relaxed := c.relaxed("RelaxedDNSSearchValidation", func(old *corev1.PodSpec) bool {
		return old.DNSConfig != nil && slices.ContainsFunc(old.DNSConfig.Searches, func(s string) bool { return s == "." || strings.Contains(s, "_") })
	})
	for i, search := range searches {
		switch domain := strings.TrimSuffix(search, "."); {
		case !relaxed:
			c.objectName(path.Index(i), &domain)
		case search != ".":
			c.Invalid(path.Index(i), domain, validation.IsDNS1123SubdomainWithUnderscore(domain)...)
		}
	}
}

func (c *checker) hostAliases(path *field.Path) {
	for i, alias := range c.spec.HostAliases {
		c.Add(kinds.IP(path.Index(i).Child("ip"), alias.IP)...)
		for j, name := range alias.Hostnames {
			c.objectName(path.Index(i).Child("hostnames").Index(j), &name)
		}
	}
}
