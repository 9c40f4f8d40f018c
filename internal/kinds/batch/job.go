package batch

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const defaultBackoffLimit = 6

var job = kinds.Define(kinds.Spec[*batchv1.Job]{
	Info: kinds.Info{
		GroupVersion: batchv1.SchemeGroupVersion, Name: "Job", Resource: "jobs",
		Categories: []string{"all"}, Namespaced: true, OrphanByDefault: true,
		OrphanWarning: "child pods are preserved by default when jobs are deleted; set propagationPolicy=Background to remove them or set propagationPolicy=Orphan to suppress this warning",
	},
	Default: defaultJob,
	Rules:   kinds.Rules[*batchv1.Job]{ReadOnly: []string{"status"}, Prepare: prepareJob, Validate: validateJob, Warn: warnJob},
	Subresources: map[string]kinds.Rules[*batchv1.Job]{
		"status": {ReadOnly: []string{"spec"}, Validate: validateJobStatus},
	},
	SpecChanged: kinds.SpecDiffers[*batchv1.Job],
	Columns: []kinds.Column[*batchv1.Job]{
		kinds.NameColumn[*batchv1.Job](),
		{Name: "Status", Description: "The state of the job, in a word.", Cell: jobStatusCell},
		{Name: "Completions", Description: batchv1.JobStatus{}.SwaggerDoc()["succeeded"], Cell: completionsCell},
		{Name: "Duration", Description: "How long the job ran, or has been running.", Cell: durationCell},
		kinds.AgeColumn[*batchv1.Job](),
		podspec.ContainersColumn(1, jobTemplate),
		podspec.ImagesColumn(1, jobTemplate),
		podspec.SelectorColumn(func(j *batchv1.Job) string { return metav1.FormatLabelSelector(j.Spec.Selector) }),
	},
	Fields: map[string]func(*batchv1.Job) string{
		"status.successful": func(j *batchv1.Job) string { return strconv.Itoa(int(j.Status.Succeeded)) },
	},
})

// jobTemplate gives nil for a nil Job.
func jobTemplate(j *batchv1.Job) *corev1.PodTemplateSpec {
	if j == nil {
		return nil
	}
	return &j.Spec.Template
}

func defaultFailurePolicy(policy *batchv1.PodFailurePolicy) {
	for _, rule := range policy.Rules {
		for i := range rule.OnPodConditions {
			rule.OnPodConditions[i].Status = cmp.Or(rule.OnPodConditions[i].Status, corev1.ConditionTrue)
		}
	}
}

func defaultJob(r *release.Release, j *batchv1.Job) {
	spec := &j.Spec
	if spec.Parallelism == nil {
		kinds.DefaultPointer(&spec.Completions, 1)
	}
	kinds.DefaultPointer(&spec.Parallelism, 1)
	if spec.BackoffLimitPerIndex != nil {
		kinds.DefaultPointer(&spec.BackoffLimit, math.MaxInt32)
	}
	kinds.DefaultPointer(&spec.BackoffLimit, defaultBackoffLimit)
	kinds.DefaultPointer(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	kinds.DefaultPointer(&spec.Suspend, false)
	kinds.DefaultPointer(&spec.ManualSelector, false)
	replacement := batchv1.TerminatingOrFailed
	if spec.PodFailurePolicy != nil {
		replacement = batchv1.Failed
		defaultFailurePolicy(spec.PodFailurePolicy)
	}
	if r.Enabled("JobPodReplacementPolicy") {
		kinds.DefaultPointer(&spec.PodReplacementPolicy, replacement)
	}
	if len(j.Labels) == 0 {
		// One map for both, so that the job also gets the labels that are generated for its pods.
		j.Labels = spec.Template.Labels
	}
	podspec.DefaultTemplate(r, &spec.Template)
}

func prepareJob(r *kinds.Request, j, old *batchv1.Job) {
	podspec.PrepareTemplate(r, &j.Spec.Template, jobTemplate(old))
	if old != nil {
		dropGatedJobFields(r, &j.Spec, &old.Spec)
		return
	}
	dropGatedJobFields(r, &j.Spec, &batchv1.JobSpec{})
	j.Status = batchv1.JobStatus{}
	if !*j.Spec.ManualSelector {
		generateSelector(j)
	}
}

// podLabels are the labels that tie pods to a job whose selector is generated.
func podLabels(j *batchv1.Job) map[string]string {
	return map[string]string{
		"job-name": j.Name, batchv1.JobNameLabel: j.Name,
		"controller-uid": string(j.UID), batchv1.ControllerUidLabel: string(j.UID),
	}
}

func generateSelector(j *batchv1.Job) {
	j.Spec.Template.Labels = withDefaults(j.Spec.Template.Labels, podLabels(j))
	kinds.DefaultPointer(&j.Spec.Selector, metav1.LabelSelector{})
	j.Spec.Selector.MatchLabels = withDefaults(j.Spec.Selector.MatchLabels, map[string]string{batchv1.ControllerUidLabel: string(j.UID)})
}

// withDefaults adds to labels, in place if there are any, the defaults that they lack.
func withDefaults(labels, defaults map[string]string) map[string]string {
	if labels == nil {
		return defaults
	}
	maps.Copy(defaults, labels)
	maps.Copy(labels, defaults)
	return labels
}

func dropGatedJobFields(r *kinds.Request, spec, old *batchv1.JobSpec) {
	if !r.Enabled("JobManagedBy") && old.ManagedBy == nil {
		spec.ManagedBy = nil
	}
	if !r.Enabled("JobSuccessPolicy") && old.SuccessPolicy == nil {
		spec.SuccessPolicy = nil
	}
	if !r.Enabled("JobPodReplacementPolicy") && old.PodReplacementPolicy == nil {
		spec.PodReplacementPolicy = nil
	}
	if !r.Enabled("JobBackoffLimitPerIndex") && old.BackoffLimitPerIndex == nil {
		spec.BackoffLimitPerIndex, spec.MaxFailedIndexes = nil, nil
		if policy := spec.PodFailurePolicy; policy != nil {
			policy.Rules = slices.DeleteFunc(policy.Rules, func(rule batchv1.PodFailurePolicyRule) bool {
				return rule.Action == batchv1.PodFailurePolicyActionFailIndex
			})
		}
	}
}

func warnJob(r *kinds.Request, j, old *batchv1.Job) []string {
	switch {
	case old == nil:
		return append(podspec.NameWarnings(j.Name), jobSpecWarnings(r, &j.Spec, specPath)...)
	case j.Generation != old.Generation:
		return jobSpecWarnings(r, &j.Spec, specPath)
	}
	return nil
}

func jobSpecWarnings(r *kinds.Request, spec *batchv1.JobSpec, path *field.Path) []string {
	var warnings []string
	if isIndexed(spec) && ptr.Deref(spec.Completions, 0) > manyIndexes && ptr.Deref(spec.Parallelism, 0) > limitWithManyIndexes {
		warnings = append(warnings, path.String()+": In Indexed Jobs with a number of completions higher than 10^5 and a parallelism "+
			"higher than 10^4, Kubernetes might not be able to track completedIndexes when a big number of indexes fail")
	}
	return append(warnings, podspec.TemplateWarnings(r, &spec.Template, path.Child("template"))...)
}

func isIndexed(spec *batchv1.JobSpec) bool {
	return ptr.Deref(spec.CompletionMode, "") == batchv1.IndexedCompletion
}

func holds(j *batchv1.Job, condition batchv1.JobConditionType) bool {
	return slices.ContainsFunc(j.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == condition && c.Status == corev1.ConditionTrue
	})
}

func jobStatusCell(j *batchv1.Job, _ time.Time) any {
	switch {
	case holds(j, batchv1.JobComplete):
		return "Complete"
	case holds(j, batchv1.JobFailed):
		return "Failed"
	case j.DeletionTimestamp != nil:
		return "Terminating"
	case holds(j, batchv1.JobSuspended):
		return "Suspended"
	case holds(j, batchv1.JobFailureTarget):
		return "FailureTarget"
	}
	return "Running"
}

func completionsCell(j *batchv1.Job, _ time.Time) any {
	if j.Spec.Completions == nil && *j.Spec.Parallelism > 1 {
		return fmt.Sprintf("%d/1 of %d", j.Status.Succeeded, *j.Spec.Parallelism)
	}
	return fmt.Sprintf("%d/%d", j.Status.Succeeded, ptr.Deref(j.Spec.Completions, 1))
}

func durationCell(j *batchv1.Job, now time.Time) any {
	if j.Status.StartTime == nil {
		return ""
	}
	return duration.HumanDuration(ptr.Deref(j.Status.CompletionTime, metav1.NewTime(now)).Sub(j.Status.StartTime.Time))
}
