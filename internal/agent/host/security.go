package host

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// security merges a container's security context over its pod's.
func security(pod *corev1.Pod, m lifecycle.Member, image runtime.Image, seccompDir string) (runtime.Security, error) {
	shared, own := podSecurity(pod), containerSecurity(m)
	s := runtime.Security{
		RunAsUser: cmp.Or(own.RunAsUser, shared.RunAsUser), RunAsGroup: cmp.Or(own.RunAsGroup, shared.RunAsGroup),
		SupplementalGroups: slices.Clone(shared.SupplementalGroups),
		StrictGroups:       ptr.Deref(shared.SupplementalGroupsPolicy, "") == corev1.SupplementalGroupsPolicyStrict,
		Privileged:         ptr.Deref(own.Privileged, false),
		NoNewPrivileges:    !ptr.Deref(own.AllowPrivilegeEscalation, true),
		ReadOnlyRoot:       ptr.Deref(own.ReadOnlyRootFilesystem, false),
		UnmaskedProc:       ptr.Deref(own.ProcMount, "") == corev1.UnmaskedProcMount,
		AppArmor:           appArmor(pod, m),
	}
	if shared.FSGroup != nil {
		s.SupplementalGroups = append(s.SupplementalGroups, *shared.FSGroup)
	}
	if own.Capabilities != nil {
		s.AddCapabilities, s.DropCapabilities = capabilityNames(own.Capabilities.Add), capabilityNames(own.Capabilities.Drop)
	}
	if profile := cmp.Or(own.SeccompProfile, shared.SeccompProfile); profile != nil {
		s.Seccomp.RuntimeDefault = profile.Type == corev1.SeccompProfileTypeRuntimeDefault
		if profile.Type == corev1.SeccompProfileTypeLocalhost {
			s.Seccomp.ProfilePath = filepath.Join(seccompDir, filepath.Join("/", ptr.Deref(profile.LocalhostProfile, "")))
		}
	}
	if label := cmp.Or(own.SELinuxOptions, shared.SELinuxOptions); label != nil && *label != (corev1.SELinuxOptions{}) {
		return s, errors.New("Cannot enforce SELinux: this node applies no SELinux labels; remove seLinuxOptions")
	}
	if ptr.Deref(cmp.Or(own.RunAsNonRoot, shared.RunAsNonRoot), false) {
		if complaint := rootComplaint(s.RunAsUser, image.User); complaint != "" {
			return s, fmt.Errorf("%s (pod: %q, container: %s)", complaint, lifecycle.Describe(pod), m.Name)
		}
	}
	return s, nil
}

func capabilityNames(capabilities []corev1.Capability) []string {
	var names []string
	for _, capability := range capabilities {
		names = append(names, strings.TrimPrefix(strings.ToUpper(string(capability)), "CAP_"))
	}
	return names
}

// appArmor prefers the container's field, then its annotation, and then the pod's field.
func appArmor(pod *corev1.Pod, m lifecycle.Member) runtime.AppArmor {
	own := containerSecurity(m).AppArmorProfile
	if annotated := pod.Annotations[corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix+m.Name]; own == nil && annotated != "" {
		if name, local := strings.CutPrefix(annotated, corev1.DeprecatedAppArmorBetaProfileNamePrefix); local {
			return runtime.AppArmor{Profile: name}
		}
		unconfined := annotated == corev1.DeprecatedAppArmorBetaProfileNameUnconfined
		return runtime.AppArmor{Unconfined: unconfined, RuntimeDefault: !unconfined}
	}
	profile := cmp.Or(own, podSecurity(pod).AppArmorProfile, &corev1.AppArmorProfile{})
	return runtime.AppArmor{
		RuntimeDefault: profile.Type == corev1.AppArmorProfileTypeRuntimeDefault, Unconfined: profile.Type == corev1.AppArmorProfileTypeUnconfined,
		Profile: ptr.Deref(profile.LocalhostProfile, ""),
	}
}

// rootComplaint is empty if the container is sure not to run as root.
func rootComplaint(runAsUser *int64, imageUser string) string {
	if runAsUser != nil {
		if *runAsUser == 0 {
			return "container's runAsUser breaks non-root policy"
		}
		return ""
	}
	user, _, _ := strings.Cut(imageUser, ":")
	switch uid, err := strconv.ParseUint(cmp.Or(user, "0"), 10, 31); {
	case err != nil:
		return fmt.Sprintf("container has runAsNonRoot and image has non-numeric user (%s), cannot verify user is non-root", user)
	case uid == 0:
		return "container has runAsNonRoot and image will run as root"
	}
	return ""
}
