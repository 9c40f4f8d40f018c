package resource

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/classic"
	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1alpha3"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

const maxContextNodes = 128

type podContext = classic.PodSchedulingContext

var schedulingContext = kinds.Define(kinds.Spec[*podContext]{
	Info: kinds.Info{
		GroupVersion: v1alpha3.SchemeGroupVersion, Name: "PodSchedulingContext", Resource: "podschedulingcontexts", Namespaced: true, ReturnDeleted: true,
	},
	Rules: kinds.Rules[*podContext]{
		ReadOnly: []string{"status"},
		Prepare: func(_ *kinds.Request, c, old *podContext) {
			if old == nil {
				c.Status = classic.PodSchedulingContextStatus{}
			}
		},
		Validate: func(_ *kinds.Request, c, _ *podContext) field.ErrorList {
			return validateNodeNames(field.NewPath("spec", "potentialNodes"), c.Spec.PotentialNodes)
		},
		Warn: func(*kinds.Request, *podContext, *podContext) []string {
			return []string{"Pinnace stores PodSchedulingContexts, but its scheduler allocates only from ResourceSlices: use a driver that publishes them"}
		},
	},
	Subresources: map[string]kinds.Rules[*podContext]{"status": {ReadOnly: kinds.AllButStatus, Validate: validateContextStatus}},
	Columns: []kinds.Column[*podContext]{
		kinds.NameColumn[*podContext](),
		{Name: "SelectedNode", Description: "The node that the scheduler has chosen.", Cell: func(c *podContext, _ time.Time) any { return c.Spec.SelectedNode }},
		kinds.AgeColumn[*podContext](),
	},
})

func validateContextStatus(_ *kinds.Request, c, _ *podContext) field.ErrorList {
	path, claims := field.NewPath("status", "claims"), c.Status.ResourceClaims
	return slices.Concat(
		kinds.Each(path, claims, func(path *field.Path, claim classic.ResourceClaimSchedulingStatus) field.ErrorList {
			return validateNodeNames(path.Child("unsuitableNodes"), claim.UnsuitableNodes)
		}),
		kinds.Unique(path, "", kinds.Map(claims, func(claim classic.ResourceClaimSchedulingStatus) string { return claim.Name })))
}

func validateNodeNames(path *field.Path, names []string) field.ErrorList {
	return append(validateList(path, names, maxContextNodes, validateSubdomain), kinds.Unique(path, "", names)...)
}
