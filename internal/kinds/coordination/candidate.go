package coordination

import (
	"time"

	"github.com/blang/semver/v4"
	coordinationv1 "k8s.io/api/coordination/v1"
	coordinationv1beta1 "k8s.io/api/coordination/v1beta1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/api/coordination/v1alpha2"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

var candidate = kinds.Define(kinds.Spec[*v1alpha2.LeaseCandidate]{
	Info: kinds.Info{
		GroupVersion: v1alpha2.SchemeGroupVersion, Name: "LeaseCandidate", Resource: "leasecandidates",
		Namespaced: true, CreateOnUpdate: true, RequireVersion: true, AnyFinalizer: true,
		ValidName: func(name string, _ bool) []string { return validation.IsConfigMapKey(name) },
	},
	Rules: kinds.Rules[*v1alpha2.LeaseCandidate]{Validate: validateCandidate, Warn: warnCandidate},
	Columns: []kinds.Column[*v1alpha2.LeaseCandidate]{
		kinds.NameColumn[*v1alpha2.LeaseCandidate](),
		{Name: "LeaseName", Description: "The Lease that is sought", Cell: func(c *v1alpha2.LeaseCandidate, _ time.Time) any {
			return c.Spec.LeaseName
		}},
		{Name: "BinaryVersion", Description: "The candidate's version", Cell: func(c *v1alpha2.LeaseCandidate, _ time.Time) any {
			return c.Spec.BinaryVersion
		}},
		{Name: "EmulationVersion", Description: "The version that it acts as", Cell: func(c *v1alpha2.LeaseCandidate, _ time.Time) any {
			return c.Spec.EmulationVersion
		}},
		kinds.AgeColumn[*v1alpha2.LeaseCandidate](),
	},
})

var betaCandidate = kinds.Twin[*coordinationv1beta1.LeaseCandidate, *v1alpha2.LeaseCandidate](candidate, coordinationv1beta1.SchemeGroupVersion)

func validateCandidate(_ *kinds.Request, c, old *v1alpha2.LeaseCandidate) field.ErrorList {
	var p kinds.Problems
	spec, path := &c.Spec, field.NewPath("spec")
	p.Require(path.Child("leaseName"), spec.LeaseName)
	parse := func(name, text string) semver.Version {
		version, err := semver.Parse(text)
		if err != nil && text != "" {
			p.Invalid(path.Child(name), text, "must be a valid semantic version")
		}
		return version
	}
	emulated := parse("emulationVersion", spec.EmulationVersion)
	p.Require(path.Child("binaryVersion"), spec.BinaryVersion)
	if binary := parse("binaryVersion", spec.BinaryVersion); spec.BinaryVersion != "" && binary.LT(emulated) {
		p.Invalid(path.Child("binaryVersion"), spec.BinaryVersion, "must be greater than or equal to `emulationVersion`")
	}
	if p.Require(path.Child("strategy"), string(spec.Strategy)) {
		p.Add(validateStrategy(spec.Strategy, path.Child("strategy"))...)
	}
	if spec.Strategy == coordinationv1.OldestEmulationVersion && emulated.EQ(semver.Version{}) {
		p.Missing(path.Child("emulationVersion"), "must be specified when `strategy` is 'OldestEmulationVersion'")
	}
	if old != nil {
		p.Immutable(path.Child("leaseName"), spec.LeaseName, old.Spec.LeaseName)
	}
	return p.Errors
}

func warnCandidate(_ *kinds.Request, _, old *v1alpha2.LeaseCandidate) []string {
	if old != nil {
		return nil
	}
	return []string{"Pinnace stores LeaseCandidates but does not elect among them: elect with a plain Lease, or run an elector of your own"}
}
