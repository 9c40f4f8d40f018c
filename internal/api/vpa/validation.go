package vpa

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate checks what the schema cannot, as the webhook of Kubernetes' own autoscaler does.
func (s Spec) Validate() (errs field.ErrorList) {
	path := field.NewPath("spec")
	if s.UpdatePolicy.UpdateMode == "" {
		errs = append(errs, field.Required(path.Child("updatePolicy", "updateMode"), "updateMode is required if UpdatePolicy is used"))
	}
	if least := s.UpdatePolicy.MinReplicas; least != nil && *least < 1 {
		errs = append(errs, field.Invalid(path.Child("updatePolicy", "minReplicas"), *least, "minReplicas has to be positive"))
	}
	for i, policy := range s.ResourcePolicy.ContainerPolicies {
		errs = append(errs, policy.validate(path.Child("resourcePolicy", "containerPolicies").Index(i))...)
	}
	if len(s.Recommenders) > 1 {
		errs = append(errs, field.TooMany(path.Child("recommenders"), len(s.Recommenders), 1))
	}
	return append(errs, unsupported(path.Child("startupBoost"), s.StartupBoost != nil)...)
}

func (p ContainerPolicy) validate(path *field.Path) (errs field.ErrorList) {
	if p.ContainerName == "" {
		errs = append(errs, field.Required(path.Child("containerName"), `give a container's name, or "*" for all`))
	}
	for _, name := range slices.Sorted(maps.Keys(p.MinAllowed)) {
		least := p.MinAllowed[name]
		if most, bounded := p.MaxAllowed[name]; bounded && most.Cmp(least) < 0 {
			errs = append(errs, field.Invalid(path.Child("maxAllowed").Key(string(name)), most.String(),
				fmt.Sprintf("max resource for %s is lower than min of %q", name, least.String())))
		}
	}
	if p.Mode == Off && p.ControlledValues == RequestsAndLimits {
		errs = append(errs, field.Forbidden(path.Child("controlledValues"), "controlledValues shouldn't be specified if container scaling mode is off"))
	}
	if p.ControlledResources != nil {
		for i, name := range *p.ControlledResources {
			if !slices.Contains(Resources, name) {
				errs = append(errs, field.NotSupported(path.Child("controlledResources").Index(i), name, Resources))
			}
		}
	}
	return slices.Concat(errs,
		validateResolution(path.Child("minAllowed"), p.MinAllowed),
		validateResolution(path.Child("maxAllowed"), p.MaxAllowed),
		atLeast(path.Child("oomBumpUpRatio"), p.OOMBumpUpRatio, 1),
		atLeast(path.Child("oomMinBumpUp"), p.OOMMinBumpUp, 0),
		unsupported(path.Child("memoryAggregationIntervalSeconds"), p.MemoryAggregationIntervalSeconds != nil),
		unsupported(path.Child("memoryAggregationIntervalCount"), p.MemoryAggregationIntervalCount != nil),
		unsupported(path.Child("startupBoost"), p.StartupBoost != nil),
	)
}

func validateResolution(path *field.Path, list corev1.ResourceList) (errs field.ErrorList) {
	check := func(name corev1.ResourceName, scale resource.Scale, unit string) {
		value := list[name]
		if _, exact := value.AsScale(scale); !exact {
			errs = append(errs, field.Invalid(path.Key(string(name)), value.String(), "must be a whole number of "+unit))
		}
	}
	check(corev1.ResourceCPU, resource.Milli, "milli CPUs")
	check(corev1.ResourceMemory, 0, "bytes")
	return errs
}

func atLeast(path *field.Path, value *resource.Quantity, least int64) field.ErrorList {
	if value == nil || value.CmpInt64(least) >= 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path, value.String(), fmt.Sprint("must be greater than or equal to ", least))}
}

// unsupported refuses an alpha field, as Kubernetes' own autoscaler does unless its gate is on.
func unsupported(path *field.Path, set bool) field.ErrorList {
	if !set {
		return nil
	}
	return field.ErrorList{field.Forbidden(path, "the built-in autoscaler does not support this alpha field: leave it out")}
}
