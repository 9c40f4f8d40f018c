package apps

import (
	"cmp"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/claimspec"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	retainClaims = appsv1.RetainPersistentVolumeClaimRetentionPolicyType
	deleteClaims = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
)

var statefulSet = kinds.Define(kinds.Spec[*appsv1.StatefulSet]{
	Info:    statefulSetInfo(),
	Default: defaultStatefulSet,
	Rules: kinds.Rules[*appsv1.StatefulSet]{
		ReadOnly: []string{"status"}, Prepare: prepareStatefulSet, Validate: validateStatefulSet, Warn: warnStatefulSet,
	},
	Subresources: map[string]kinds.Rules[*appsv1.StatefulSet]{
		"status": {ReadOnly: []string{"spec"}, Validate: validateStatefulSetStatus},
	},
	Scale: &kinds.Scale[*appsv1.StatefulSet]{
		Get: func(s *appsv1.StatefulSet) (int32, int32, string, error) {
			return scaleOf(s.Spec.Replicas, s.Status.Replicas, s.Spec.Selector)
		},
		Set: func(s *appsv1.StatefulSet, wanted int32) error { s.Spec.Replicas = &wanted; return nil },
	},
	SpecChanged: kinds.SpecDiffers[*appsv1.StatefulSet],
	Columns: []kinds.Column[*appsv1.StatefulSet]{
		kinds.NameColumn[*appsv1.StatefulSet](),
		{Name: "Ready", Description: "How many of the wanted pods are ready.", Cell: func(s *appsv1.StatefulSet, _ time.Time) any {
			return fmt.Sprintf("%d/%d", s.Status.ReadyReplicas, *s.Spec.Replicas)
		}},
		kinds.AgeColumn[*appsv1.StatefulSet](),
		podspec.ContainersColumn(1, statefulSetTemplate),
		podspec.ImagesColumn(1, statefulSetTemplate),
	},
})

func statefulSetInfo() kinds.Info {
	info := workloadInfo("StatefulSet", "statefulsets", "sts")
	info.ValidName = apivalidation.NameIsDNSLabel // it starts the host name of every pod
	return info
}

// statefulSetTemplate gives nil for a nil StatefulSet.
func statefulSetTemplate(s *appsv1.StatefulSet) *corev1.PodTemplateSpec {
	if s == nil {
		return nil
	}
	return &s.Spec.Template
}

func defaultStatefulSet(r *release.Release, s *appsv1.StatefulSet) {
	spec, strategy := &s.Spec, &s.Spec.UpdateStrategy
	kinds.DefaultPointer(&spec.Replicas, 1)
	kinds.DefaultPointer(&spec.RevisionHistoryLimit, defaultRevisionHistory)
	spec.PodManagementPolicy = cmp.Or(spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		kinds.DefaultPointer(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		kinds.DefaultPointer(&strategy.RollingUpdate.Partition, 0)
		if r.Enabled("MaxUnavailableStatefulSet") {
			kinds.DefaultPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		}
	}
	kinds.DefaultPointer(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	retention := spec.PersistentVolumeClaimRetentionPolicy
	retention.WhenDeleted, retention.WhenScaled = cmp.Or(retention.WhenDeleted, retainClaims), cmp.Or(retention.WhenScaled, retainClaims)
	for i := range spec.VolumeClaimTemplates {
		claim := &spec.VolumeClaimTemplates[i]
		claim.APIVersion, claim.Kind = "v1", "PersistentVolumeClaim"
		claimspec.Default(&claim.Spec)
		claim.Status.Phase = cmp.Or(claim.Status.Phase, corev1.ClaimPending)
		podspec.RoundUp(claim.Status.Capacity, claim.Status.AllocatedResources)
	}
	podspec.DefaultTemplate(r, &spec.Template)
}

func prepareStatefulSet(r *kinds.Request, s, old *appsv1.StatefulSet) {
	if old == nil {
		s.Status = appsv1.StatefulSetStatus{}
	}
	limitsUnavailable := func(s *appsv1.StatefulSet) bool {
		return s != nil && s.Spec.UpdateStrategy.RollingUpdate != nil && s.Spec.UpdateStrategy.RollingUpdate.MaxUnavailable != nil
	}
	if limitsUnavailable(s) && !limitsUnavailable(old) && !r.Enabled("MaxUnavailableStatefulSet") {
		s.Spec.UpdateStrategy.RollingUpdate.MaxUnavailable = nil
	}
	podspec.PrepareTemplate(r, &s.Spec.Template, statefulSetTemplate(old))
}

func validateStatefulSet(r *kinds.Request, s, old *appsv1.StatefulSet) field.ErrorList {
	var p kinds.Problems
	spec := &s.Spec
	if policy := spec.PodManagementPolicy; policy != appsv1.OrderedReadyPodManagement && policy != appsv1.ParallelPodManagement {
		p.Invalid(specPath.Child("podManagementPolicy"), policy, "must be 'OrderedReady' or 'Parallel'")
	}
	p.Add(validateStatefulSetStrategy(spec.UpdateStrategy)...)
	retention, at := spec.PersistentVolumeClaimRetentionPolicy, specPath.Child("persistentVolumeClaimRetentionPolicy")
	p.Add(kinds.OneOf(at.Child("whenDeleted"), retention.WhenDeleted, retainClaims, deleteClaims)...)
	p.Add(kinds.OneOf(at.Child("whenScaled"), retention.WhenScaled, retainClaims, deleteClaims)...)
	p.Add(kinds.NotNegative(specPath.Child("replicas"), spec.Replicas)...)
	p.Add(kinds.NotNegative(specPath.Child("minReadySeconds"), &spec.MinReadySeconds)...)
	if spec.Ordinals != nil {
		p.Add(kinds.NotNegative(specPath.Child("ordinals", "start"), &spec.Ordinals.Start)...)
	}
	p.Add(validateSelector(spec.Selector, "statefulset")...)
	if selector, err := metav1.LabelSelectorAsSelector(spec.Selector); err != nil {
		p.Invalid(selectorPath, spec.Selector, "")
	} else {
		p.Add(podspec.ValidateSelected(selector, &spec.Template, templatePath)...)
		p.Add(validateStatefulTemplate(r, s, old)...)
	}
	if old == nil {
		p.Add(validateFixedFields(r, spec)...)
	}
	p.Add(podspec.ValidateLongRunning("StatefulSet", &spec.Template, templatePath)...)
	if old != nil && !apiequality.Semantic.DeepEqual(fixedInStatefulSet(r, s), fixedInStatefulSet(r, old)) {
		history := ""
		if r.AtLeast(firstMinorChangingHistoryLimit) {
			history = "'revisionHistoryLimit', "
		}
		p.Forbid(specPath, "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', "+history+
			"'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden")
	}
	return p.Errors
}

const firstMinorChangingHistoryLimit = 33

// fixedInStatefulSet is the part of the spec that no update may change.
func fixedInStatefulSet(r *kinds.Request, s *appsv1.StatefulSet) appsv1.StatefulSetSpec {
	fixed := appsv1.StatefulSetSpec{
		Selector: s.Spec.Selector, VolumeClaimTemplates: s.Spec.VolumeClaimTemplates, ServiceName: s.Spec.ServiceName,
		PodManagementPolicy: s.Spec.PodManagementPolicy,
	}
	if !r.AtLeast(firstMinorChangingHistoryLimit) {
		fixed.RevisionHistoryLimit = s.Spec.RevisionHistoryLimit
	}
	return fixed
}

func validateStatefulSetStrategy(strategy appsv1.StatefulSetUpdateStrategy) field.ErrorList {
	var p kinds.Problems
	path, rolling := specPath.Child("updateStrategy"), strategy.RollingUpdate
	switch at := path.Child("rollingUpdate"); {
	case strategy.Type != appsv1.RollingUpdateStatefulSetStrategyType && strategy.Type != appsv1.OnDeleteStatefulSetStrategyType:
		p.Invalid(path, strategy, "must be 'RollingUpdate' or 'OnDelete'")
	case rolling == nil:
	case strategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		p.Invalid(at, rolling, "only allowed for updateStrategy 'RollingUpdate'")
	default:
		p.Add(kinds.NotNegative(at.Child("partition"), rolling.Partition)...)
		if share, at := rolling.MaxUnavailable, at.Child("maxUnavailable"); share != nil {
			p.Add(validateShare(at, share)...)
			if amountOf(share) == 0 {
				p.Invalid(at, share, "cannot be 0")
			}
			p.Add(validateAtMostAll(at, share)...)
		}
	}
	return p.Errors
}

func warnStatefulSet(r *kinds.Request, s, old *appsv1.StatefulSet) []string {
	var warnings []string
	if old == nil || s.Generation != old.Generation {
		warnings = podspec.TemplateWarnings(r, &s.Spec.Template, templatePath)
	}
	for i := range s.Spec.VolumeClaimTemplates {
		warnings = append(warnings, claimspec.Warnings(&s.Spec.VolumeClaimTemplates[i].Spec, specPath.Child("volumeClaimTemplates").Index(i))...)
	}
	if r.AtLeast(firstMinorChangingHistoryLimit) && *s.Spec.RevisionHistoryLimit < 0 {
		warnings = append(warnings, "spec.revisionHistoryLimit: a negative value retains all historical revisions; a value >= 0 is recommended")
	}
	return warnings
}

func validateStatefulSetStatus(_ *kinds.Request, s, old *appsv1.StatefulSet) field.ErrorList {
	status := &s.Status
	errs := podspec.ValidateReplicaCounts(status.ObservedGeneration, status.Replicas, status.ReadyReplicas, status.AvailableReplicas,
		podspec.Count{Field: "currentReplicas", Value: status.CurrentReplicas}, podspec.Count{Field: "updatedReplicas", Value: status.UpdatedReplicas})
	return append(errs, validateCollisions(status.CollisionCount, old.Status.CollisionCount)...)
}
