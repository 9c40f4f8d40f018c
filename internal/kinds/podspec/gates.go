package podspec

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// gatedFields pairs each gate with a function that removes its fields from a spec and reports whether any was set.
var gatedFields = []struct {
	gate string
	drop func(spec *corev1.PodSpec) bool
}{
	{"UserNamespacesSupport", func(s *corev1.PodSpec) bool { return unset(&s.HostUsers) }},
	{"PodLevelResources", func(s *corev1.PodSpec) bool { return unset(&s.Resources) }},
	{"SupplementalGroupsPolicy", func(s *corev1.PodSpec) bool {
		return s.SecurityContext != nil && unset(&s.SecurityContext.SupplementalGroupsPolicy)
	}},
	{"SELinuxChangePolicy", func(s *corev1.PodSpec) bool {
		return s.SecurityContext != nil && unset(&s.SecurityContext.SELinuxChangePolicy)
	}},
	{"NodeInclusionPolicyInPodTopologySpread", inSpreadConstraints(func(c *corev1.TopologySpreadConstraint) bool {
		affinity, taints := unset(&c.NodeAffinityPolicy), unset(&c.NodeTaintsPolicy)
		return affinity || taints
	})},
	{"MatchLabelKeysInPodTopologySpread", inSpreadConstraints(func(c *corev1.TopologySpreadConstraint) bool {
		return empty(&c.MatchLabelKeys)
	})},
	{"MatchLabelKeysInPodAffinity", dropAffinityLabelKeys},
	{"DynamicResourceAllocation", dropResourceClaims},
	{"ClusterTrustBundleProjection", dropTrustBundles},
	{"ImageVolume", dropImageVolumes},
	{"ProcMountType", inContainers(resetProcMount)},
	{"InPlacePodVerticalScaling", inContainers(func(c *corev1.Container) bool { return empty(&c.ResizePolicy) })},
	{"SidecarContainers", func(s *corev1.PodSpec) bool {
		return each(s.InitContainers, func(c *corev1.Container) bool { return unset(&c.RestartPolicy) })
	}},
	{"RecursiveReadOnlyMounts", inContainers(func(c *corev1.Container) bool {
		return each(c.VolumeMounts, func(m *corev1.VolumeMount) bool { return unset(&m.RecursiveReadOnly) })
	})},
	{"PodLifecycleSleepAction", inContainers(dropSleepHooks)},
}

// DropGated removes the fields whose gate is off, except those that old, which may be nil, already uses.
func DropGated(r *kinds.Request, spec, old *corev1.PodSpec) {
	scratch := old.DeepCopy() // dropping from it is the test for use
	for _, gated := range gatedFields {
		if !r.Enabled(gated.gate) && (old == nil || !gated.drop(scratch)) {
			gated.drop(spec)
		}
	}
}

// PrepareTemplate is DropGated for a template. Old may be nil.
func PrepareTemplate(r *kinds.Request, template, old *corev1.PodTemplateSpec) {
	DropGated(r, &template.Spec, specOf(old))
}

func specOf(template *corev1.PodTemplateSpec) *corev1.PodSpec {
	if template == nil {
		return nil
	}
	return &template.Spec
}

// unset zeroes a field and reports whether it was set.
func unset[T comparable](field *T) bool {
	var zero T
	was := *field != zero
	*field = zero
	return was
}

// empty zeroes a list and reports whether it had items.
func empty[T any](list *[]T) bool {
	was := len(*list) > 0
	*list = nil
	return was
}

// each applies drop to every item, and reports whether it found anything.
func each[T any](items []T, drop func(*T) bool) bool {
	found := false
	for i := range items {
		found = drop(&items[i]) || found
	}
	return found
}

func inContainers(drop func(*corev1.Container) bool) func(*corev1.PodSpec) bool {
	return func(spec *corev1.PodSpec) bool {
		found := false
		for c := range Containers(spec) {
			found = drop(c) || found
		}
		return found
	}
}

func inSpreadConstraints(drop func(*corev1.TopologySpreadConstraint) bool) func(*corev1.PodSpec) bool {
	return func(spec *corev1.PodSpec) bool { return each(spec.TopologySpreadConstraints, drop) }
}

func resetProcMount(c *corev1.Container) bool {
	if c.SecurityContext == nil || c.SecurityContext.ProcMount == nil || *c.SecurityContext.ProcMount == corev1.DefaultProcMount {
		return false
	}
	c.SecurityContext.ProcMount = new(corev1.DefaultProcMount)
	return true
}

func dropAffinityLabelKeys(spec *corev1.PodSpec) bool {
	found := false
	for _, term := range affinityTerms(spec.Affinity, nil) {
		match, mismatch := empty(&term.MatchLabelKeys), empty(&term.MismatchLabelKeys)
		found = found || match || mismatch
	}
	return found
}

func dropResourceClaims(spec *corev1.PodSpec) bool {
	granted := inContainers(func(c *corev1.Container) bool { return empty(&c.Resources.Claims) })(spec)
	return empty(&spec.ResourceClaims) || granted
}

func dropTrustBundles(spec *corev1.PodSpec) bool {
	return each(spec.Volumes, func(v *corev1.Volume) bool {
		return v.Projected != nil &&
			each(v.Projected.Sources, func(p *corev1.VolumeProjection) bool { return unset(&p.ClusterTrustBundle) })
	})
}

func dropImageVolumes(spec *corev1.PodSpec) bool {
	var dropped []string
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool {
		if v.Image != nil {
			dropped = append(dropped, v.Name)
		}
		return v.Image != nil
	})
	for c := range Containers(spec) {
		c.VolumeMounts = slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return slices.Contains(dropped, m.Name) })
	}
	return len(dropped) > 0
}

func dropSleepHooks(c *corev1.Container) bool {
	if c.Lifecycle == nil {
		return false
	}
	found := false
	for _, hook := range []**corev1.LifecycleHandler{&c.Lifecycle.PostStart, &c.Lifecycle.PreStop} {
		if *hook == nil || !unset(&(*hook).Sleep) {
			continue
		}
		found = true
		if **hook == (corev1.LifecycleHandler{}) {
			*hook = nil
		}
	}
	if len(hooks(c)) == 0 {
		c.Lifecycle = nil
	}
	return found
}
