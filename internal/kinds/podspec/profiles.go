package podspec

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// Seccomp and AppArmor profiles were annotations before they were fields. Both have the same three types.
const (
	profileLocalhost      = "Localhost"
	profileRuntimeDefault = "RuntimeDefault"
	profileUnconfined     = "Unconfined"

	localhostPrefix = "localhost/"

	podSeccompAnnotation = "seccomp.security.alpha.kubernetes.io/pod"
	seccompPrefix        = "container.seccomp.security.alpha.kubernetes.io/"
	appArmorPrefix       = "container.apparmor.security.beta.kubernetes.io/"
)

// profile is a seccomp or AppArmor profile. The zero value stands for none.
type profile struct {
	kind      string
	localName string
}

func parseProfile(annotation string) profile {
	if name, local := strings.CutPrefix(annotation, localhostPrefix); local {
		return profile{profileLocalhost, name}
	}
	switch annotation {
	case "runtime/default":
		return profile{kind: profileRuntimeDefault}
	case "unconfined":
		return profile{kind: profileUnconfined}
	}
	return profile{}
}

func parseSeccompProfile(annotation string) profile {
	if annotation == "docker/default" {
		return profile{kind: profileRuntimeDefault}
	}
	return parseProfile(annotation)
}

// annotation is empty for a profile of no known type.
func (p profile) annotation() string {
	switch p.kind {
	case profileLocalhost:
		return localhostPrefix + p.localName
	case profileRuntimeDefault:
		return "runtime/default"
	case profileUnconfined:
		return "unconfined"
	}
	return ""
}

func seccompProfile(p *corev1.SeccompProfile) profile {
	if p == nil {
		return profile{}
	}
	return profile{string(p.Type), ptr.Deref(p.LocalhostProfile, "")}
}

func appArmorProfile(p *corev1.AppArmorProfile) profile {
	if p == nil {
		return profile{}
	}
	return profile{string(p.Type), ptr.Deref(p.LocalhostProfile, "")}
}

func securityOf(c *corev1.Container) corev1.SecurityContext {
	return ptr.Deref(c.SecurityContext, corev1.SecurityContext{})
}

// appArmorOf is the profile field that applies to a container: its own, or else the pod's.
func appArmorOf(spec *corev1.PodSpec, c *corev1.Container) profile {
	if own := securityOf(c).AppArmorProfile; own != nil {
		return appArmorProfile(own)
	}
	return appArmorProfile(spec.SecurityContext.AppArmorProfile)
}

// onlyAnnotated reports whether a container has an AppArmor annotation that no field overrides or repeats.
func onlyAnnotated(annotations map[string]string, spec *corev1.PodSpec, c *corev1.Container) bool {
	value, annotated := annotations[appArmorPrefix+c.Name]
	return annotated && securityOf(c).AppArmorProfile == nil && (value == "" || value != appArmorOf(spec, c).annotation())
}

// SyncAppArmor copies each container's AppArmor profile between field and annotation, for nodes that know only one.
// It warns about each annotation that says more than the fields did.
func SyncAppArmor(pod *corev1.Pod) []string {
	var w warner
	if IsWindows(&pod.Spec) {
		return nil
	}
	for c := range Containers(&pod.Spec) {
		key, inField := appArmorPrefix+c.Name, appArmorOf(&pod.Spec, c).annotation()
		if !metav1.HasAnnotation(pod.ObjectMeta, key) && inField != "" && inField != localhostPrefix {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, inField)
		}
		if onlyAnnotated(pod.Annotations, &pod.Spec, c) {
			setAppArmor(c, parseProfile(pod.Annotations[key]))
			w.warn(field.NewPath("metadata", "annotations").Key(key), appArmorAdvice)
		}
	}
	return w.warnings
}

// setAppArmor gives a container a profile, if that is valid.
func setAppArmor(c *corev1.Container, p profile) {
	value := &corev1.AppArmorProfile{Type: corev1.AppArmorProfileType(p.kind)}
	if p.kind == profileLocalhost {
		value.LocalhostProfile = &p.localName
	}
	if len(problemsOf(func(check *checker) { check.appArmor(nil, value) })) == 0 {
		kinds.DefaultPointer(&c.SecurityContext, corev1.SecurityContext{})
		c.SecurityContext.AppArmorProfile = value
	}
}

func (c *checker) profilesMatchAnnotations(annotations map[string]string, path *field.Path) {
	if len(annotations) == 0 {
		return
	}
	if value, found := annotations[podSeccompAnnotation]; found {
		c.sameProfile(path.Child("securityContext", "seccompProfile"), "seccomp",
			seccompProfile(c.spec.SecurityContext.SeccompProfile), parseSeccompProfile(value))
	}
	for at, container := range containersAt(c.spec, path) {
		if value, found := annotations[seccompPrefix+container.Name]; found {
			c.sameProfile(at.Child("securityContext", "seccompProfile"), "seccomp",
				seccompProfile(securityOf(container).SeccompProfile), parseSeccompProfile(value))
		}
		if value, found := annotations[appArmorPrefix+container.Name]; found && !IsWindows(c.spec) {
			c.sameProfile(at.Child("securityContext", "appArmorProfile"), "apparmor", appArmorOf(c.spec, container), parseProfile(value))
		}
	}
}

func (c *checker) sameProfile(path *field.Path, system string, inField, annotated profile) {
	switch {
	case inField.annotation() == "":
	case inField.kind != annotated.kind:
		c.Forbid(path.Child("type"), system+" type in annotation and field must match")
	case inField.kind == profileLocalhost && inField.localName != annotated.localName:
		c.Forbid(path.Child("localhostProfile"), system+" profile in annotation and field must match")
	}
}
