// Package coordination holds the kinds of coordination.k8s.io.
package coordination

import (
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind { return []*kinds.Kind{lease, betaCandidate, candidate} }

var lease = kinds.Define(kinds.Spec[*coordinationv1.Lease]{
	Info: kinds.Info{
		GroupVersion: coordinationv1.SchemeGroupVersion, Name: "Lease", Resource: "leases",
		Namespaced: true, CreateOnUpdate: true, RequireVersion: true, AnyFinalizer: true,
	},
	Rules: kinds.Rules[*coordinationv1.Lease]{Prepare: prepareLease, Validate: validateLease},
	Columns: []kinds.Column[*coordinationv1.Lease]{
		kinds.NameColumn[*coordinationv1.Lease](),
		{
			Name: "Holder", Description: coordinationv1.LeaseSpec{}.SwaggerDoc()["holderIdentity"],
			Cell: func(l *coordinationv1.Lease, _ time.Time) any { return ptr.Deref(l.Spec.HolderIdentity, "") },
		},
		kinds.AgeColumn[*coordinationv1.Lease](),
	},
})

func prepareLease(r *kinds.Request, l, old *coordinationv1.Lease) {
	if r.Enabled("CoordinatedLeaderElection") {
		return
	}
	if old == nil || old.Spec.Strategy == nil {
		l.Spec.Strategy = nil
	}
	if old == nil || old.Spec.PreferredHolder == nil {
		l.Spec.PreferredHolder = nil
	}
}

func validateLease(_ *kinds.Request, l, _ *coordinationv1.Lease) field.ErrorList {
	var errs field.ErrorList
	path := field.NewPath("spec")
	if seconds := ptr.Deref(l.Spec.LeaseDurationSeconds, 1); seconds <= 0 {
		errs = append(errs, field.Invalid(path.Child("leaseDurationSeconds"), seconds, "must be greater than 0"))
	}
	if count := ptr.Deref(l.Spec.LeaseTransitions, 0); count < 0 {
		errs = append(errs, field.Invalid(path.Child("leaseTransitions"), count, "must be greater than or equal to 0"))
	}
	if l.Spec.Strategy != nil {
		errs = append(errs, validateStrategy(*l.Spec.Strategy, path.Child("strategy"))...)
	}
	if ptr.Deref(l.Spec.PreferredHolder, "") != "" && ptr.Deref(l.Spec.Strategy, "") == "" {
		errs = append(errs, field.Forbidden(path.Child("preferredHolder"), "may only be specified if `strategy` is defined"))
	}
	return errs
}

func validateStrategy(strategy coordinationv1.CoordinatedLeaseStrategy, path *field.Path) field.ErrorList {
	path = path.Child("strategy") // Kubernetes names the field twice
	if strings.Contains(string(strategy), "/") {
		return kinds.Invalid(path, strategy, validation.IsQualifiedName(string(strategy)))
	}
	return kinds.OneOf(path, strategy, coordinationv1.OldestEmulationVersion)
}
