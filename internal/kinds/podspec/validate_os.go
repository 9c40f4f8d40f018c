package podspec

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

const (
	maxCredentialSpecKiB = 64
	maxDomainLength      = 255
	maxNetBIOSLength     = 15
	maxUserLength        = 104
	notInUserNames       = `"/\:;|=,+*?<>@[]`
	notOnWindows         = "cannot be set for a windows pod"
)

// IsWindows reports whether a pod says that it needs Windows.
func IsWindows(spec *corev1.PodSpec) bool { return spec.OS != nil && spec.OS.Name == corev1.Windows }

// operatingSystem refuses the fields that make no sense on the system that the pod names.
func (c *checker) operatingSystem(path *field.Path) {
	if c.spec.OS == nil {
		return
	}
	switch name := c.spec.OS.Name; name {
	case "":
		c.Missing(path.Child("os", "name"), "cannot be empty")
	case corev1.Linux:
		c.noWindowsFields(path)
	case corev1.Windows:
		c.noLinuxFields(path)
	default:
		c.Add(kinds.OneOf(path.Child("os"), name, corev1.Linux, corev1.Windows)...)
	}
}

func (c *checker) noWindowsFields(path *field.Path) {
	const detail = "windows options cannot be set for a linux pod"
	c.forbidSet(path, detail, setField{"securityContext.windowsOptions", c.spec.SecurityContext.WindowsOptions != nil})
	for at, container := range containersAt(c.spec, path) {
		security := container.SecurityContext
		c.forbidSet(at, detail, setField{"securityContext.windowsOptions", security != nil && security.WindowsOptions != nil})
	}
}

func (c *checker) noLinuxFields(path *field.Path) {
	spec, pod := c.spec, c.spec.SecurityContext
	c.forbidSet(path, notOnWindows,
		setField{"securityContext.appArmorProfile", pod.AppArmorProfile != nil},
		setField{"securityContext.seLinuxOptions", pod.SELinuxOptions != nil},
		setField{"hostUsers", spec.HostUsers != nil}, setField{"hostPID", spec.HostPID}, setField{"hostIPC", spec.HostIPC},
		setField{"securityContext.seccompProfile", pod.SeccompProfile != nil},
		setField{"securityContext.fsGroup", pod.FSGroup != nil},
		setField{"securityContext.fsGroupChangePolicy", pod.FSGroupChangePolicy != nil},
		setField{"securityContext.sysctls", len(pod.Sysctls) > 0},
		setField{"shareProcessNamespace", spec.ShareProcessNamespace != nil},
		setField{"securityContext.runAsUser", pod.RunAsUser != nil},
		setField{"securityContext.runAsGroup", pod.RunAsGroup != nil},
		setField{"securityContext.supplementalGroups", pod.SupplementalGroups != nil},
		setField{"securityContext.supplementalGroupsPolicy", pod.SupplementalGroupsPolicy != nil},
		setField{"securityContext.seLinuxChangePolicy", pod.SELinuxChangePolicy != nil})
	for at, container := range containersAt(spec, path) {
		if s := container.SecurityContext; s != nil {
			c.forbidSet(at.Child("securityContext"), notOnWindows,
				setField{"appArmorProfile", s.AppArmorProfile != nil}, setField{"seLinuxOptions", s.SELinuxOptions != nil},
				setField{"seccompProfile", s.SeccompProfile != nil}, setField{"capabilities", s.Capabilities != nil},
				setField{"readOnlyRootFilesystem", s.ReadOnlyRootFilesystem != nil}, setField{"privileged", s.Privileged != nil},
				setField{"allowPrivilegeEscalation", s.AllowPrivilegeEscalation != nil}, setField{"procMount", s.ProcMount != nil},
				setField{"runAsUser", s.RunAsUser != nil}, setField{"runAsGroup", s.RunAsGroup != nil})
		}
	}
}

func (c *checker) windowsOptions(path *field.Path, options *corev1.WindowsSecurityContextOptions) {
	if options == nil {
		return
	}
	c.objectName(path.Child("gmsaCredentialSpecName"), options.GMSACredentialSpecName)
	switch at, spec := path.Child("gmsaCredentialSpec"), options.GMSACredentialSpec; {
	case spec == nil:
	case *spec == "":
		c.Invalid(at, *spec, "gmsaCredentialSpec cannot be an empty string")
	case len(*spec) > maxCredentialSpecKiB<<10:
		c.Invalid(at, *spec, fmt.Sprintf("gmsaCredentialSpec size must be under %d KiB", maxCredentialSpecKiB))
	}
	if name := options.RunAsUserName; name != nil {
		c.Invalid(path.Child("runAsUserName"), *name, isWindowsAccount(*name)...)
	}
}

// isWindowsAccount checks a name of the form USER or DOMAIN\USER.
func isWindowsAccount(account string) []string {
	switch {
	case account == "":
		return []string{"runAsUserName cannot be an empty string"}
	case strings.ContainsFunc(account, func(r rune) bool { return r < ' ' || r == 0x7f }):
		return []string{"runAsUserName cannot contain control characters"}
	case strings.Count(account, `\`) > 1:
		return []string{"runAsUserName cannot contain more than one backslash"}
	}
	domain, user, hasDomain := strings.Cut(account, `\`)
	if !hasDomain {
		domain, user = "", account
	}
	var faults []string
	refuse := func(wrong bool, fault string) {
		if wrong {
			faults = append(faults, "runAsUserName's "+fault)
		}
	}
	refuse(len(domain) > maxDomainLength, fmt.Sprintf("Domain length must be under %d characters", maxDomainLength+1))
	refuse(hasDomain && !isNetBIOSName(domain) && !isDNSName(domain), "Domain doesn't match the NetBios nor the DNS format")
	refuse(user == "", "User cannot be empty")
	refuse(len(user) > maxUserLength, fmt.Sprintf("User length must not be longer than %d characters", maxUserLength))
	refuse(user != "" && strings.Trim(user, ". ") == "", "User cannot contain only periods or spaces")
	refuse(strings.ContainsAny(user, notInUserNames), "User cannot contain the following characters: "+notInUserNames)
	return faults
}

func isNetBIOSName(name string) bool {
	return name != "" && name[0] != '.' && utf8.RuneCountInString(name) <= maxNetBIOSLength && !strings.ContainsAny(name, `\/:*?"<>|`)
}

func isDNSName(name string) bool {
	return !slices.ContainsFunc(strings.Split(strings.ToLower(name), "."), func(label string) bool {
		return len(validation.IsDNS1123Label(label)) > 0
	})
}

// hostProcesses checks that either no container runs as a process of a Windows host, or all do.
func (c *checker) hostProcesses(path *field.Path) {
	var forPod *bool
	if options := c.spec.SecurityContext.WindowsOptions; options != nil {
		forPod = options.HostProcess
	}
	onHost, isolated := false, false
	for at, container := range containersAt(c.spec, path) {
		chosen := ptr.Deref(forPod, false)
		if s := container.SecurityContext; s != nil && s.WindowsOptions != nil {
			chosen = ptr.Deref(s.WindowsOptions.HostProcess, chosen)
		}
		if forPod != nil && chosen != *forPod {
			c.Invalid(at.Child("securityContext", "windowsOptions", "hostProcess"), chosen,
				fmt.Sprintf("pod hostProcess value must be identical if both are specified, was %t", *forPod))
		}
		onHost, isolated = onHost || chosen, isolated || !chosen
	}
	if onHost && isolated {
		c.Invalid(path, "", "If pod contains any hostProcess containers then all containers must be HostProcess containers")
	}
	if onHost && !c.spec.HostNetwork {
		c.Invalid(path.Child("hostNetwork"), false, "hostNetwork must be true if pod contains any hostProcess containers")
	}
}
