package resource

import (
	"cmp"
	"slices"
	"strings"
	"time"

	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

type (
	claim    = v1beta1.ResourceClaim
	template = v1beta1.ResourceClaimTemplate
)

var resourceClaim = kinds.Define(kinds.Spec[*claim]{
	Info:    info("ResourceClaim", "resourceclaims", true),
	Default: func(r *release.Release, c *claim) { defaultClaim(r, &c.Spec.Devices) },
	Rules: kinds.Rules[*claim]{
		ReadOnly: []string{"status"},
		Prepare: func(r *kinds.Request, c, old *claim) {
			if old == nil {
				c.Status = v1beta1.ResourceClaimStatus{}
			}
			if old == nil || !asksForAdminAccess(old.Spec) {
				dropAdminAccess(r, &c.Spec)
			}
		},
		Validate: func(r *kinds.Request, c, old *claim) field.ErrorList {
			path := field.NewPath("spec")
			return validateFrozenSpec(c, old, func(c *claim) any { return c.Spec }, func() field.ErrorList { return validateSpec(r, path, c.Namespace, c.Spec) })
		},
	},
	Subresources: map[string]kinds.Rules[*claim]{
		"status": {ReadOnly: kinds.AllButStatus, Prepare: prepareStatus, Validate: validateStatus},
	},
	Columns: []kinds.Column[*claim]{
		kinds.NameColumn[*claim](),
		{Name: "State", Description: "A summary of the current state (allocated, pending, reserved, etc.).", Cell: stateCell},
		kinds.AgeColumn[*claim](),
	},
})

var claimTemplate = kinds.Define(kinds.Spec[*template]{
	Info:    info("ResourceClaimTemplate", "resourceclaimtemplates", true),
	Default: func(r *release.Release, t *template) { defaultClaim(r, &t.Spec.Spec.Devices) },
	Rules: kinds.Rules[*template]{
		Prepare: func(r *kinds.Request, t, old *template) {
			if old == nil || !asksForAdminAccess(old.Spec.Spec) {
				dropAdminAccess(r, &t.Spec.Spec)
			}
		},
		Validate: func(r *kinds.Request, t, old *template) field.ErrorList {
			path := field.NewPath("spec")
			return validateFrozenSpec(t, old, func(t *template) any { return t.Spec }, func() field.ErrorList {
				return append(podspec.ValidateClaimMetadata(&t.Spec.ObjectMeta, path.Child("metadata")), validateSpec(r, path.Child("spec"), t.Namespace, t.Spec.Spec)...)
			})
		},
	},
	Columns: []kinds.Column[*template]{kinds.NameColumn[*template](), kinds.AgeColumn[*template]()},
})

// validateFrozenSpec checks a spec that cannot change. A stored one is not checked again.
func validateFrozenSpec[T any](obj, old *T, specOf func(*T) any, validate func() field.ErrorList) field.ErrorList {
	switch {
	case old == nil:
		return validate()
	case apiequality.Semantic.DeepEqual(specOf(obj), specOf(old)):
		return nil
	}
	return append(validate(), field.Invalid(field.NewPath("spec"), specOf(obj), apivalidation.FieldImmutableErrorMsg))
}

func stateCell(c *claim, _ time.Time) any {
	var states []string
	if c.DeletionTimestamp != nil {
		states = append(states, "deleted")
	}
	if c.Status.Allocation != nil {
		states = append(states, "allocated")
	}
	if len(c.Status.ReservedFor) > 0 {
		states = append(states, "reserved")
	}
	return cmp.Or(strings.Join(states, ","), "pending")
}

func validateSpec(r *kinds.Request, path *field.Path, namespace string, spec v1beta1.ResourceClaimSpec) field.ErrorList {
	path, names := path.Child("devices"), requestNamesOf(spec)
	return slices.Concat(
		validateList(path.Child("requests"), spec.Devices.Requests, maxListLength,
			func(path *field.Path, request v1beta1.DeviceRequest) field.ErrorList {
				return validateRequest(r, path, request)
			}),
		kinds.Unique(path.Child("requests"), "name", kinds.Map(spec.Devices.Requests, func(r v1beta1.DeviceRequest) string { return r.Name })),
		validateAdminAccess(r, field.NewPath("spec", "devices", "requests"), namespace, kinds.Map(spec.Devices.Requests, func(r v1beta1.DeviceRequest) *bool { return r.AdminAccess })),
		validateList(path.Child("constraints"), spec.Devices.Constraints, maxListLength, names.validateConstraint),
		validateList(path.Child("config"), spec.Devices.Config, maxListLength, names.validateConfiguration))
}

// requestNames checks the parts of a claim that refer to its requests.
type requestNames []string

func requestNamesOf(spec v1beta1.ResourceClaimSpec) (names requestNames) {
	for _, request := range spec.Devices.Requests {
		names = append(names, request.Name)
		for _, sub := range request.FirstAvailable {
			names = append(names, request.Name+"/"+sub.Name)
		}
	}
	return names
}

func (n requestNames) validateReference(path *field.Path, name string) (errs field.ErrorList) {
	for _, part := range strings.SplitN(name, "/", 2) {
		errs = append(errs, validateLabel(path, part)...)
	}
	if !slices.Contains(n, name) {
		errs = append(errs, field.Invalid(path, name, "must be the name of a request in the claim"))
	}
	return errs
}

func (n requestNames) validateReferences(parent *field.Path, names []string) field.ErrorList {
	path := parent.Child("requests")
	return append(validateList(path, names, maxListLength, n.validateReference), kinds.Unique(path, "", names)...)
}

func (n requestNames) validateConstraint(path *field.Path, constraint v1beta1.DeviceConstraint) field.ErrorList {
	errs := n.validateReferences(path, constraint.Requests)
	path = path.Child("matchAttribute")
	if constraint.MatchAttribute == nil {
		return append(errs, field.Required(path, ""))
	}
	name := string(*constraint.MatchAttribute)
	errs = append(errs, validateQualifiedName(path, name)...)
	if name != "" && !strings.Contains(name, "/") {
		errs = append(errs, field.Invalid(path, name, "must include a domain"))
	}
	return errs
}

func (n requestNames) validateConfiguration(path *field.Path, config v1beta1.DeviceClaimConfiguration) field.ErrorList {
	return append(n.validateReferences(path, config.Requests), validateConfiguration(path, config.DeviceConfiguration)...)
}
