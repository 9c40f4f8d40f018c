package nodeconfig

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	tracingapi "k8s.io/component-base/tracing/api/v1"
	"k8s.io/component-helpers/node/util/sysctl"
	kubeletconfig "k8s.io/kubelet/config/v1beta1"
	kubeletapis "k8s.io/kubelet/pkg/apis"
)

// faults collects what is wrong with the settings.
type faults []error

func (f *faults) unless(ok bool, format string, args ...any) {
	if !ok {
		*f = append(*f, fmt.Errorf(format, args...))
	}
}

func (f *faults) add(subject string, complaints []string) {
	f.unless(len(complaints) == 0, "%s: %s", subject, strings.Join(complaints, "; "))
}

func (s *Settings) validate() error {
	var f faults
	f.unless(!s.RunOnce, "runOnce: Runonce mode has been deprecated and should not be set; use static pods")
	s.checkIdentity(&f)
	s.checkRegistration(&f)
	s.checkPods(&f)
	s.checkServer(&f)
	s.checkEviction(&f)
	s.checkReserved(&f)
	s.checkPinning(&f)
	if len(f) > 0 {
		return fmt.Errorf("invalid kubelet configuration: %w", errors.Join(f...))
	}
	return nil
}

func (s *Settings) checkIdentity(f *faults) {
	f.unless(s.CloudProvider == "" || s.CloudProvider == ExternalCloud,
		"unknown --cloud-provider: %s; the built-in providers are gone, so give external and run a cloud controller manager", s.CloudProvider)
	if s.NodeName != "" {
		f.add("--hostname-override "+s.NodeName, append(validation.IsDNS1123Subdomain(s.NodeName), validation.IsValidLabelValue(s.NodeName)...))
	}
	f.unless(!s.NodeIP.IsValid() || s.NodeIP.Is4() && s.NodeIP.IsGlobalUnicast(),
		"--node-ip %s: give an IPv4 address of this machine that is neither loopback nor link-local", s.NodeIP)
	for key, value := range s.NodeLabels {
		f.add("--node-labels "+key+"="+value, append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...))
		domain, _, prefixed := strings.Cut("."+key, "/")
		reserved := prefixed && (strings.HasSuffix(domain, ".kubernetes.io") || strings.HasSuffix(domain, ".k8s.io"))
		f.unless(!reserved || kubeletapis.IsKubeletLabel(key), "--node-labels: a node may not give itself the label %s; set it with `kubectl label node`", key)
	}
}

func (s *Settings) checkRegistration(f *faults) {
	f.unless(s.NodeLeaseDurationSeconds > 0, "nodeLeaseDurationSeconds %d must be greater than 0", s.NodeLeaseDurationSeconds)
	f.unless(*s.NodeStatusMaxImages >= -1, "nodeStatusMaxImages %d must be -1 or greater", *s.NodeStatusMaxImages)
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for _, taint := range s.RegisterWithTaints {
		subject := "registerWithTaints " + taint.ToString()
		f.add(subject, append(validation.IsQualifiedName(taint.Key), validation.IsValidLabelValue(taint.Value)...))
		f.unless(slices.Contains(effects, taint.Effect), "%s: the effect must be one of %v", subject, effects)
	}
}

func (s *Settings) checkPods(f *faults) {
	f.unless(s.MaxPods >= 0, "maxPods %d must not be negative", s.MaxPods)
	f.unless(s.PodsPerCore >= 0, "podsPerCore %d must not be negative", s.PodsPerCore)
	f.add("clusterDomain "+s.ClusterDomain, validation.IsDNS1123Subdomain(strings.TrimSuffix(s.ClusterDomain, ".")))
	for _, server := range s.ClusterDNS {
		_, err := netip.ParseAddr(server)
		f.unless(err == nil, "clusterDNS: %q is no IP address", server)
	}
	size, err := resource.ParseQuantity(s.ContainerLogMaxSize)
	f.unless(err == nil && size.Sign() > 0, "containerLogMaxSize %q must be an amount such as 10Mi", s.ContainerLogMaxSize)
	f.unless(*s.ContainerLogMaxFiles > 1, "containerLogMaxFiles %d must be greater than 1", *s.ContainerLogMaxFiles)
	for _, pattern := range s.AllowedUnsafeSysctls {
		namespace, _, _ := sysctl.GetNamespace(pattern)
		f.unless(namespace == sysctl.NetNamespace || namespace == sysctl.IPCNamespace, "allowedUnsafeSysctls: %q is not known to be namespaced; remove it, and set it on the machine", pattern)
	}
	if period := s.CrashLoopBackOff.MaxContainerRestartPeriod; period != nil {
		f.unless(period.Duration >= time.Second && period.Duration <= 5*time.Minute,
			"crashLoopBackOff.maxContainerRestartPeriod %v must be between 1s and 300s", period.Duration)
	}
}

func (s *Settings) checkServer(f *faults) {
	for name, address := range map[string]string{"address": s.Address, "healthzBindAddress": s.HealthzBindAddress} {
		_, err := netip.ParseAddr(address)
		f.unless(err == nil, "%s %q is no IP address", name, address)
	}
	f.add(fmt.Sprint("port ", s.Port), validation.IsValidPortNum(int(s.Port)))
	f.add(fmt.Sprint("healthzPort ", *s.HealthzPort), validation.IsInRange(int(*s.HealthzPort), 0, 65535))
	f.unless((s.TLSCertFile == "") == (s.TLSPrivateKeyFile == ""), "give both tlsCertFile and tlsPrivateKeyFile, or neither")
	mode := s.Authorization.Mode
	f.unless(mode == kubeletconfig.KubeletAuthorizationModeWebhook || mode == kubeletconfig.KubeletAuthorizationModeAlwaysAllow,
		"authorization.mode %q is unknown: choose Webhook or AlwaysAllow", mode)
	for _, err := range tracingapi.ValidateTracingConfiguration(s.Tracing, nil, field.NewPath("tracing")) {
		*f = append(*f, err)
	}
}
