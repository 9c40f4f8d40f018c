package apps

import (
	"cmp"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// templateGeneration is the annotation that counts the changes of a DaemonSet's template.
const templateGeneration = "deprecated.daemonset.template.generation"

var daemonSet = kinds.Define(kinds.Spec[*appsv1.DaemonSet]{
	Info:    workloadInfo("DaemonSet", "daemonsets", "ds"),
	Default: defaultDaemonSet,
	Rules: kinds.Rules[*appsv1.DaemonSet]{
		ReadOnly: []string{"status"}, Prepare: prepareDaemonSet, Validate: validateDaemonSet,
		Warn: func(r *kinds.Request, d, old *appsv1.DaemonSet) []string {
			if old != nil && d.Annotations[templateGeneration] == old.Annotations[templateGeneration] {
				return nil
			}
			return podspec.TemplateWarnings(r, &d.Spec.Template, templatePath)
		},
	},
	Subresources: map[string]kinds.Rules[*appsv1.DaemonSet]{
		"status": {ReadOnly: []string{"spec"}, Prepare: countTemplateChanges, Validate: validateDaemonSetStatus},
	},
	SpecChanged: kinds.SpecDiffers[*appsv1.DaemonSet],
	Columns: []kinds.Column[*appsv1.DaemonSet]{
		kinds.NameColumn[*appsv1.DaemonSet](),
		daemonColumn("Desired", "desiredNumberScheduled", func(d *appsv1.DaemonSet) int32 { return d.Status.DesiredNumberScheduled }),
		daemonColumn("Current", "currentNumberScheduled", func(d *appsv1.DaemonSet) int32 { return d.Status.CurrentNumberScheduled }),
		daemonColumn("Ready", "numberReady", func(d *appsv1.DaemonSet) int32 { return d.Status.NumberReady }),
		daemonColumn("Up-to-date", "updatedNumberScheduled", func(d *appsv1.DaemonSet) int32 { return d.Status.UpdatedNumberScheduled }),
		daemonColumn("Available", "numberAvailable", func(d *appsv1.DaemonSet) int32 { return d.Status.NumberAvailable }),
		{Name: "Node Selector", Description: corev1.PodSpec{}.SwaggerDoc()["nodeSelector"], Cell: func(d *appsv1.DaemonSet, _ time.Time) any {
			return labels.FormatLabels(d.Spec.Template.Spec.NodeSelector)
		}},
		kinds.AgeColumn[*appsv1.DaemonSet](),
		podspec.ContainersColumn(1, daemonSetTemplate),
		podspec.ImagesColumn(1, daemonSetTemplate),
		podspec.SelectorColumn(func(d *appsv1.DaemonSet) string { return metav1.FormatLabelSelector(d.Spec.Selector) }),
	},
})

func daemonColumn(name, statusField string, count func(*appsv1.DaemonSet) int32) kinds.Column[*appsv1.DaemonSet] {
	return podspec.CountColumn(name, appsv1.DaemonSetStatus{}.SwaggerDoc()[statusField], count)
}

// daemonSetTemplate gives nil for a nil DaemonSet.
func daemonSetTemplate(d *appsv1.DaemonSet) *corev1.PodTemplateSpec {
	if d == nil {
		return nil
	}
	return &d.Spec.Template
}

func defaultDaemonSet(r *release.Release, d *appsv1.DaemonSet) {
	kinds.DefaultPointer(&d.Spec.RevisionHistoryLimit, defaultRevisionHistory)
	strategy := &d.Spec.UpdateStrategy
	strategy.Type = cmp.Or(strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		kinds.DefaultPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		kinds.DefaultPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
	}
	if strategy.RollingUpdate != nil {
		kinds.DefaultPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(0))
		kinds.DefaultPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
	}
	podspec.DefaultTemplate(r, &d.Spec.Template)
}

func prepareDaemonSet(r *kinds.Request, d, old *appsv1.DaemonSet) {
	if old == nil {
		d.Status = appsv1.DaemonSetStatus{}
	}
	podspec.PrepareTemplate(r, &d.Spec.Template, daemonSetTemplate(old))
	countTemplateChanges(r, d, old)
}

// countTemplateChanges sets the templateGeneration annotation. A client may choose only its first value, and one that
// is no number counts as none.
func countTemplateChanges(_ *kinds.Request, d, old *appsv1.DaemonSet) {
	count, _ := strconv.ParseInt(cmp.Or(old, d).Annotations[templateGeneration], 10, 64)
	if old != nil && !apiequality.Semantic.DeepEqual(&d.Spec.Template, &old.Spec.Template) {
		count++
	}
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, templateGeneration, strconv.FormatInt(max(count, 1), 10))
}

func validateDaemonSet(r *kinds.Request, d, old *appsv1.DaemonSet) field.ErrorList {
	var p kinds.Problems
	spec := &d.Spec
	if spec.Selector != nil {
		p.Add(validateSelector(spec.Selector, "daemonset")...)
	}
	if selector, err := metav1.LabelSelectorAsSelector(spec.Selector); err == nil {
		p.Add(podspec.ValidateSelected(selector, &spec.Template, templatePath)...)
	}
	p.Add(podspec.ValidateTemplate(r, &spec.Template, daemonSetTemplate(old), templatePath)...)
	p.Add(podspec.ValidateLongRunning("DaemonSet", &spec.Template, templatePath)...)
	p.Add(kinds.NotNegative(specPath.Child("minReadySeconds"), &spec.MinReadySeconds)...)
	switch path := specPath.Child("updateStrategy"); spec.UpdateStrategy.Type {
	case appsv1.OnDeleteDaemonSetStrategyType:
	case appsv1.RollingUpdateDaemonSetStrategyType:
		p.Add(validateDaemonRollout(path.Child("rollingUpdate"), spec.UpdateStrategy.RollingUpdate)...)
	default:
		p.Add(field.NotSupported(path, spec.UpdateStrategy, []string{"RollingUpdate", "OnDelete"}))
	}
	p.Add(kinds.NotNegative(specPath.Child("revisionHistoryLimit"), spec.RevisionHistoryLimit)...)
	if old != nil {
		p.Immutable(selectorPath, spec.Selector, old.Spec.Selector)
	}
	return p.Errors
}

func validateDaemonRollout(path *field.Path, rolling *appsv1.RollingUpdateDaemonSet) field.ErrorList {
	var p kinds.Problems
	unavailable, surge := path.Child("maxUnavailable"), path.Child("maxSurge")
	p.Add(validateShare(unavailable, rolling.MaxUnavailable)...)
	p.Add(validateShare(surge, rolling.MaxSurge)...)
	p.Add(validateAtMostAll(unavailable, rolling.MaxUnavailable)...)
	p.Add(validateAtMostAll(surge, rolling.MaxSurge)...)
	switch stops, surges := amountOf(rolling.MaxUnavailable) != 0, amountOf(rolling.MaxSurge) != 0; {
	case stops && surges:
		p.Invalid(surge, rolling.MaxSurge, "may not be set when maxUnavailable is non-zero")
	case !stops && !surges:
		p.Missing(unavailable, "cannot be 0 when maxSurge is 0")
	}
	return p.Errors
}

func validateDaemonSetStatus(_ *kinds.Request, d, old *appsv1.DaemonSet) field.ErrorList {
	s := &d.Status
	return append(podspec.ValidateCounts(s.ObservedGeneration, []podspec.Count{
		{Field: "currentNumberScheduled", Value: s.CurrentNumberScheduled},
		{Field: "numberMisscheduled", Value: s.NumberMisscheduled},
		{Field: "desiredNumberScheduled", Value: s.DesiredNumberScheduled},
		{Field: "numberReady", Value: s.NumberReady},
		{Field: "updatedNumberScheduled", Value: s.UpdatedNumberScheduled},
		{Field: "numberAvailable", Value: s.NumberAvailable},
		{Field: "numberUnavailable", Value: s.NumberUnavailable},
	}...), validateCollisions(s.CollisionCount, old.Status.CollisionCount)...)
}
