package podspec

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// addresses points out those that only a lenient parser takes.
func (w *warner) addresses(path *field.Path) {
	for i, server := range ptr.Deref(w.spec.DNSConfig, corev1.PodDNSConfig{}).Nameservers {
		w.addAll(kinds.WarnIP(path.Child("dnsConfig", "nameservers").Index(i), server))
	}
	for i, alias := range w.spec.HostAliases {
		w.addAll(kinds.WarnIP(path.Child("hostAliases").Index(i).Child("ip"), alias.IP))
	}
}

// preferredValues points out the values in a preferred node affinity that no label can have.
func (w *warner) preferredValues(path *field.Path) {
	affinity := ptr.Deref(ptr.Deref(w.spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		for _, err := range validateTermValues(path.Index(i).Child("preference"), term.Preference) {
			w.add("%s: %s is invalid, %s", err.Field, err.BadValue, err.Detail)
		}
	}
}

func (w *warner) addAll(warnings []string) {
	for _, text := range warnings {
		w.add("%s", text)
	}
}
