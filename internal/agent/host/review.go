package host

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/podenv"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// safeSysctls affect nothing outside the pod that sets them.
var safeSysctls = []string{
	"kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.ip_local_reserved_ports",
	"net.ipv4.ip_unprivileged_port_start", "net.ipv4.ping_group_range", "net.ipv4.tcp_fin_timeout",
	"net.ipv4.tcp_keepalive_intvl", "net.ipv4.tcp_keepalive_probes", "net.ipv4.tcp_keepalive_time",
	"net.ipv4.tcp_rmem", "net.ipv4.tcp_syncookies", "net.ipv4.tcp_wmem",
}

func sysctlName(sysctl corev1.Sysctl) string { return strings.ReplaceAll(sysctl.Name, "/", ".") }

func podSecurity(pod *corev1.Pod) corev1.PodSecurityContext {
	return ptr.Deref(pod.Spec.SecurityContext, corev1.PodSecurityContext{})
}

func containerSecurity(m lifecycle.Member) corev1.SecurityContext {
	return ptr.Deref(m.SecurityContext, corev1.SecurityContext{})
}

func (m *machine) Review(pod *corev1.Pod) ([]lifecycle.Event, *lifecycle.Event) {
	return append(m.missingDNS(pod), m.unenforcedLimits(pod)...), m.refusal(pod)
}

// refusal is limited to what the kubelet refuses too. A controller replaces a failed pod at once and without end,
// so other pods that cannot run are left pending with the reason.
func (m *machine) refusal(pod *corev1.Pod) *lifecycle.Event {
	for _, sysctl := range podSecurity(pod).Sysctls {
		if !slices.Contains(safeSysctls, sysctlName(sysctl)) && !m.config.Settings.AllowsSysctl(sysctl.Name) {
			return &lifecycle.Event{Warning: true, Reason: "SysctlForbidden", Message: fmt.Sprintf("forbidden sysctl: %q not allowlisted", sysctl.Name)}
		}
	}
	for _, member := range lifecycle.Members(pod) {
		if profile := appArmor(pod, member); (profile.RuntimeDefault || profile.Profile != "") && member.Role != lifecycle.Ephemeral && !runtime.HasAppArmor() {
			return &lifecycle.Event{Warning: true, Reason: "AppArmor", Message: "Cannot enforce AppArmor: " + runtime.NoAppArmor}
		}
	}
	return nil
}

func (m *machine) missingDNS(pod *corev1.Pod) []lifecycle.Event {
	if !podenv.WantsClusterDNS(pod) || len(m.clusterDNS()) > 0 {
		return nil
	}
	return []lifecycle.Event{{Warning: true, Reason: "MissingClusterDNS", Message: fmt.Sprintf(
		`pod: %q. kubelet does not have ClusterDNS IP configured and cannot create Pod using "ClusterFirst" policy. Falling back to "Default" policy.`, lifecycle.Describe(pod))}}
}
