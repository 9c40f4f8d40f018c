// Package apiextensions holds the kind CustomResourceDefinition. Package customresource makes kinds of its objects.
package apiextensions

import (
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	internal "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Definition is a CustomResourceDefinition.
type Definition = apiextensionsv1.CustomResourceDefinition

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind { return []*kinds.Kind{definition} }

var definition = kinds.Define(kinds.Spec[*Definition]{
	Info: kinds.Info{
		GroupVersion: apiextensionsv1.SchemeGroupVersion, Name: "CustomResourceDefinition", Resource: "customresourcedefinitions",
		ShortNames: []string{"crd", "crds"}, Categories: []string{"api-extensions"},
		RequireVersion: true, AnyFinalizer: true, Storage: packedStorage,
	},
	Default: func(_ *release.Release, d *Definition) { apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(d) },
	Rules:   kinds.Rules[*Definition]{ReadOnly: []string{"status"}, Prepare: prepareDefinition, Validate: validateDefinition},
	Subresources: map[string]kinds.Rules[*Definition]{
		"status": {
			ReadOnly: []string{"spec", "metadata.labels", "metadata.annotations", "metadata.ownerReferences"},
			Validate: validateDefinitionStatus,
		},
	},
	SpecChanged: kinds.SpecDiffers[*Definition],
	BeginDelete: beginDelete,
})

func prepareDefinition(_ *kinds.Request, d, old *Definition) {
	if old == nil {
		d.Status = apiextensionsv1.CustomResourceDefinitionStatus{}
	}
	if version, err := apihelpers.GetCRDStorageVersion(d); err == nil && !slices.Contains(d.Status.StoredVersions, version) {
		d.Status.StoredVersions = append(d.Status.StoredVersions, version)
	}
}

func beginDelete(r *kinds.Request, d *Definition) {
	if !slices.Contains(d.Finalizers, apiextensionsv1.CustomResourceCleanupFinalizer) {
		d.Finalizers = append(d.Finalizers, apiextensionsv1.CustomResourceCleanupFinalizer)
	}
	SetCondition(&d.Status, apiextensionsv1.CustomResourceDefinitionCondition{
		Type: apiextensionsv1.Terminating, Status: apiextensionsv1.ConditionTrue, Reason: "InstanceDeletionPending",
		Message:            "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon",
		LastTransitionTime: metav1.NewTime(r.Now),
	})
}

// SetCondition adds or replaces a condition. It keeps the earlier time if the status is the same.
func SetCondition(status *apiextensionsv1.CustomResourceDefinitionStatus, condition apiextensionsv1.CustomResourceDefinitionCondition) {
	for i, earlier := range status.Conditions {
		if earlier.Type == condition.Type {
			if earlier.Status == condition.Status {
				condition.LastTransitionTime = earlier.LastTransitionTime
			}
			status.Conditions[i] = condition
			return
		}
	}
	status.Conditions = append(status.Conditions, condition)
}

func validateDefinition(r *kinds.Request, d, old *Definition) field.ErrorList {
	current, previous, errs := toInternal(d, old)
	if errs != nil {
		return errs
	}
	if old == nil {
		errs = validation.ValidateCustomResourceDefinition(r.Context, current)
	} else {
		errs = validation.ValidateCustomResourceDefinitionUpdate(r.Context, current, previous)
	}
	if len(errs) == 0 {
		errs = refuseLaterCEL(r.Release, current, previous)
	}
	return asRegistryReports(errs)
}

func validateDefinitionStatus(r *kinds.Request, d, old *Definition) field.ErrorList {
	// Converting the schemas is the costly part, and they have no bearing on the status.
	current, previous, errs := toInternal(
		&Definition{ObjectMeta: d.ObjectMeta, Status: d.Status}, &Definition{ObjectMeta: old.ObjectMeta, Status: old.Status})
	if errs != nil {
		return errs
	}
	return asRegistryReports(validation.ValidateUpdateCustomResourceDefinitionStatus(r.Context, current, previous))
}

// toInternal gives the types that the validation library takes. Old may be nil.
func toInternal(d, old *Definition) (current, previous *internal.CustomResourceDefinition, errs field.ErrorList) {
	convert := func(from *Definition) *internal.CustomResourceDefinition {
		if from == nil {
			return nil
		}
		to := &internal.CustomResourceDefinition{}
		if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(from, to, nil); err != nil {
			errs = append(errs, field.InternalError(field.NewPath("spec"), err))
		}
		return to
	}
	current, previous = convert(d), convert(old)
	return current, previous, errs
}
