// Package resource holds the kinds of resource.k8s.io. Objects are stored as v1beta1.
package resource

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

// maxListLength limits the requests, constraints, selectors, configurations and results of one object.
const maxListLength = 32

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind {
	return slices.Concat(stableKinds, []*kinds.Kind{deviceClass, resourceClaim, claimTemplate, resourceSlice}, alphaKinds)
}

func info(name, resource string, namespaced bool) kinds.Info {
	return kinds.Info{
		GroupVersion: v1beta1.SchemeGroupVersion, Name: name, Resource: resource, Namespaced: namespaced, ReturnDeleted: true,
	}
}

// validateList checks each member of a list, and its length.
func validateList[T any](path *field.Path, list []T, limit int, check func(*field.Path, T) field.ErrorList) field.ErrorList {
	errs := kinds.Each(path, list, check)
	if len(list) > limit {
		errs = append(errs, field.TooMany(path, len(list), limit))
	}
	return errs
}

func validateLength(path *field.Path, length, limit int) field.ErrorList {
	if length <= limit {
		return nil
	}
	return field.ErrorList{field.TooLong(path, "", limit)}
}

func validateLabel(path *field.Path, name string) field.ErrorList {
	return kinds.Invalid(path, name, validation.IsDNS1123Label(name))
}

func validateSubdomain(path *field.Path, name string) field.ErrorList {
	return kinds.Invalid(path, name, validation.IsDNS1123Subdomain(name))
}

// validateNodeSelector is stricter than for a pod, whose selector may hold values that no label can have.
func validateNodeSelector(path *field.Path, selector *corev1.NodeSelector) field.ErrorList {
	return append(podspec.ValidateNodeSelector(selector, path), podspec.ValidateSelectorValues(selector, path)...)
}
