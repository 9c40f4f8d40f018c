package podspec

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/node/util/sysctl"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

const (
	sysctlPattern      = `^([a-z0-9]([-_a-z0-9]*[a-z0-9])?[\./])*[a-z0-9]([-_a-z0-9]*[a-z0-9])?$`
	maxSysctlLength    = 253
	maxAppArmorProfile = 4095
)

var sysctlName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(sysctlPattern) })

func (c *checker) podSecurity(path *field.Path) {
	security := c.spec.SecurityContext
	c.ID(path.Child("fsGroup"), security.FSGroup)
	c.ID(path.Child("runAsUser"), security.RunAsUser)
	c.ID(path.Child("runAsGroup"), security.RunAsGroup)
	for i, group := range security.SupplementalGroups {
		c.ID(path.Child("supplementalGroups").Index(i), &group)
	}
	if c.spec.HostPID && ptr.Deref(c.spec.ShareProcessNamespace, false) {
		c.Invalid(path.Child("shareProcessNamespace"), true, "ShareProcessNamespace and HostPID cannot both be enabled")
	}
	c.sysctls(path.Child("sysctls"), security.Sysctls)
	c.Add(kinds.NilOrOneOf(path.Child("fsGroupChangePolicy"), security.FSGroupChangePolicy, corev1.FSGroupChangeAlways, corev1.FSGroupChangeOnRootMismatch)...)
	c.seccomp(path.Child("seccompProfile"), security.SeccompProfile)
	c.windowsOptions(path.Child("windowsOptions"), security.WindowsOptions)
	c.appArmor(path.Child("appArmorProfile"), security.AppArmorProfile)
	c.Add(kinds.NilOrOneOf(path.Child("supplementalGroupsPolicy"), security.SupplementalGroupsPolicy,
		corev1.SupplementalGroupsPolicyMerge, corev1.SupplementalGroupsPolicyStrict)...)
	relabeling := []corev1.PodSELinuxChangePolicy{corev1.SELinuxChangePolicyMountOption, corev1.SELinuxChangePolicyRecursive}
	if !c.relaxed("SELinuxMount", func(old *corev1.PodSpec) bool { return old.SecurityContext.SELinuxChangePolicy != nil }) {
		relabeling = relabeling[1:]
	}
	c.Add(kinds.NilOrOneOf(path.Child("seLinuxChangePolicy"), security.SELinuxChangePolicy, relabeling...)...)
}

func (c *checker) sysctls(path *field.Path, sysctls []corev1.Sysctl) {
	names := seen{}
	for i, setting := range sysctls {
		at, name := path.Index(i).Child("name"), setting.Name
		switch {
		case !c.Require(at, name):
		case len(name) > maxSysctlLength || !sysctlName().MatchString(name):
			c.Invalid(at, name, fmt.Sprintf("must have at most %d characters and match regex %s", maxSysctlLength, sysctlPattern))
		case names.again(name):
			c.Add(field.Duplicate(at, name))
		}
		switch namespace, _, _ := sysctl.GetNamespace(name); {
		case namespace == sysctl.NetNamespace && c.spec.HostNetwork:
			c.Invalid(at, name, "may not be specified when 'hostNetwork' is true")
		case namespace == sysctl.IPCNamespace && c.spec.HostIPC:
			c.Invalid(at, name, "may not be specified when 'hostIPC' is true")
		}
	}
}

func (c *checker) containerSecurity(path *field.Path, security *corev1.SecurityContext) {
	c.ID(path.Child("runAsUser"), security.RunAsUser)
	c.ID(path.Child("runAsGroup"), security.RunAsGroup)
	c.Add(kinds.NilOrOneOf(path.Child("procMount"), security.ProcMount, corev1.DefaultProcMount, corev1.UnmaskedProcMount)...)
	if ptr.Deref(security.ProcMount, "") == corev1.UnmaskedProcMount && ptr.Deref(c.spec.HostUsers, true) {
		c.Invalid(path.Child("procMount"), corev1.UnmaskedProcMount, "`hostUsers` must be false to use `Unmasked`")
	}
	c.seccomp(path.Child("seccompProfile"), security.SeccompProfile)
	if !ptr.Deref(security.AllowPrivilegeEscalation, true) {
		if ptr.Deref(security.Privileged, false) {
			c.Invalid(path, security, "cannot set `allowPrivilegeEscalation` to false and `privileged` to true")
		}
		for _, capability := range ptr.Deref(security.Capabilities, corev1.Capabilities{}).Add {
			if capability == "CAP_SYS_ADMIN" {
				c.Invalid(path, security, "cannot set `allowPrivilegeEscalation` to false and `capabilities.Add` CAP_SYS_ADMIN")
			}
		}
	}
	c.windowsOptions(path.Child("windowsOptions"), security.WindowsOptions)
	c.appArmor(path.Child("appArmorProfile"), security.AppArmorProfile)
}

// profileType checks the type of a seccomp or AppArmor profile, and reports whether it is a known one.
func (c *checker) profileType(path *field.Path, profileField, profileType string) bool {
	errs := kinds.OneOf(path.Child("type"), profileType, profileLocalhost, profileRuntimeDefault, profileUnconfined)
	if profileType == "" {
		errs = field.ErrorList{field.Required(path.Child("type"), "type is required when "+profileField+" is set")}
	}
	c.Add(errs...)
	return len(errs) == 0
}

func (c *checker) seccomp(path *field.Path, profile *corev1.SeccompProfile) {
	if profile == nil {
		return
	}
	c.profileType(path, "seccompProfile", string(profile.Type))
	switch at, local := path.Child("localhostProfile"), profile.Type == profileLocalhost; {
	case local && profile.LocalhostProfile == nil:
		c.Missing(at, "must be set when seccomp type is Localhost")
	case local:
		c.descendingPath(at, *profile.LocalhostProfile)
	case profile.LocalhostProfile != nil:
		c.Invalid(at, profile, "can only be set when seccomp type is Localhost")
	}
}

func (c *checker) appArmor(path *field.Path, profile *corev1.AppArmorProfile) {
	if profile == nil || !c.profileType(path, "appArmorProfile", string(profile.Type)) {
		return
	}
	at, name := path.Child("localhostProfile"), ptr.Deref(profile.LocalhostProfile, "")
	switch {
	case profile.Type != profileLocalhost:
		if profile.LocalhostProfile != nil {
			c.Invalid(at, name, "can only be set when AppArmor type is Localhost")
		}
		return
	case name == "":
		c.Missing(at, "must be set when AppArmor type is Localhost")
	case name != strings.TrimSpace(name):
		c.Invalid(at, name, "must not be padded with whitespace")
	}
	if len(name) > maxAppArmorProfile {
		c.Add(field.TooLong(at, name, maxAppArmorProfile))
	}
}

// userNamespace refuses to share the host's other namespaces with a pod that has its own users.
func (c *checker) userNamespace(path *field.Path) {
	if !ptr.Deref(c.spec.HostUsers, true) {
		c.forbidSet(path, "when `pod.Spec.HostUsers` is false",
			setField{"hostNetwork", c.spec.HostNetwork}, setField{"HostPID", c.spec.HostPID}, setField{"HostIPC", c.spec.HostIPC})
	}
}
