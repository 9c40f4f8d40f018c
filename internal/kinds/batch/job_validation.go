package batch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

// These limits keep the lists of indexes in a job's status to a size that can be stored.
const (
	manyIndexes          = 100_000
	limitWithManyIndexes = 10_000
)

const (
	maxManagedByLength = 63
	needsIndexes       = "requires indexed completion mode"
)

var specPath = field.NewPath("spec")

// jobCheck validates the spec of a job, or of a cron job's template.
type jobCheck struct {
	kinds.Problems
	spec *batchv1.JobSpec
	path *field.Path
}

func validateJob(r *kinds.Request, j, old *batchv1.Job) field.ErrorList {
	c := jobCheck{spec: &j.Spec, path: specPath}
	if !*j.Spec.ManualSelector && j.Spec.Selector != nil {
		c.generatedSelector(j, cmp.Or(old, j))
	}
	c.sharedRules(r, jobTemplate(old))
	c.selector()
	if completions := ptr.Deref(j.Spec.Completions, 0); isIndexed(&j.Spec) && completions > 0 {
		if last := fmt.Sprintf("%s-%d", j.Name, completions-1); len(validation.IsDNS1123Label(last)) > 0 {
			c.Invalid(field.NewPath("metadata", "name"), j.Name, "will not able to create pod with invalid DNS label: "+last)
		}
	}
	if old != nil {
		c.update(old)
	}
	return c.Errors
}

func (c *jobCheck) generatedSelector(j, first *batchv1.Job) {
	wanted, have := podLabels(j), j.Spec.Template.Labels
	// A job that did not start out with the prefixed labels is not held to them.
	if !labels.Set(first.Spec.Template.Labels).Has(batchv1.JobNameLabel) || !labels.Set(first.Spec.Template.Labels).Has(batchv1.ControllerUidLabel) {
		delete(wanted, batchv1.JobNameLabel)
		delete(wanted, batchv1.ControllerUidLabel)
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		path, detail := c.path.Child("template", "metadata", "labels").Key(key), fmt.Sprintf("must be '%s'", wanted[key])
		if value, found := have[key]; !found {
			c.Missing(path, detail)
		} else if value != wanted[key] {
			c.Invalid(path, have, detail)
		}
	}
	if selector, err := metav1.LabelSelectorAsSelector(j.Spec.Selector); err == nil && !selector.Matches(labels.Set(wanted)) {
		c.Invalid(c.path.Child("selector"), j.Spec.Selector, "`selector` not auto-generated")
	}
}

func (c *jobCheck) selector() {
	path := c.path.Child("selector")
	if c.spec.Selector == nil {
		c.Missing(path, "")
	}
	c.Add(kinds.ValidateSelector(path, c.spec.Selector)...)
	if selector, err := metav1.LabelSelectorAsSelector(c.spec.Selector); err == nil {
		c.Add(podspec.ValidateSelected(selector, &c.spec.Template, c.path.Child("template"))...)
	}
}

// sharedRules are those that hold for a job and for a cron job's template, which has no defaults.
func (c *jobCheck) sharedRules(r *kinds.Request, oldTemplate *corev1.PodTemplateSpec) {
	spec, path := c.spec, c.path
	c.Add(kinds.NotNegative(path.Child("parallelism"), spec.Parallelism)...)
	c.Add(kinds.NotNegative(path.Child("completions"), spec.Completions)...)
	c.Add(kinds.NotNegative(path.Child("activeDeadlineSeconds"), spec.ActiveDeadlineSeconds)...)
	c.Add(kinds.NotNegative(path.Child("backoffLimit"), spec.BackoffLimit)...)
	c.Add(kinds.NotNegative(path.Child("ttlSecondsAfterFinished"), spec.TTLSecondsAfterFinished)...)
	c.Add(kinds.NotNegative(path.Child("backoffLimitPerIndex"), spec.BackoffLimitPerIndex)...)
	c.Add(kinds.NotNegative(path.Child("maxFailedIndexes"), spec.MaxFailedIndexes)...)
	if spec.MaxFailedIndexes != nil && spec.BackoffLimitPerIndex == nil {
		c.Missing(path.Child("backoffLimitPerIndex"), "when maxFailedIndexes is specified")
	}
	if manager, at := spec.ManagedBy, path.Child("managedBy"); manager != nil {
		c.Add(validation.IsDomainPrefixedPath(at, *manager)...)
		if len(*manager) > maxManagedByLength {
			c.Add(field.TooLong(at, *manager, maxManagedByLength))
		}
	}
	c.completionMode()
	c.failurePolicy()
	c.successPolicy()
	replacements := []batchv1.PodReplacementPolicy{batchv1.Failed, batchv1.TerminatingOrFailed}
	if spec.PodFailurePolicy != nil {
		replacements = replacements[:1]
	}
	c.Add(kinds.NilOrOneOf(path.Child("podReplacementPolicy"), spec.PodReplacementPolicy, replacements...)...)
	c.Add(podspec.ValidateTemplate(r, &spec.Template, oldTemplate, path.Child("template"))...)
	c.restartPolicy()
}

func (c *jobCheck) completionMode() {
	switch spec := c.spec; ptr.Deref(spec.CompletionMode, batchv1.NonIndexedCompletion) {
	case batchv1.IndexedCompletion:
		c.indexLimits()
	case batchv1.NonIndexedCompletion:
		if spec.BackoffLimitPerIndex != nil {
			c.Invalid(c.path.Child("backoffLimitPerIndex"), *spec.BackoffLimitPerIndex, needsIndexes)
		}
		if spec.MaxFailedIndexes != nil {
			c.Invalid(c.path.Child("maxFailedIndexes"), *spec.MaxFailedIndexes, needsIndexes)
		}
	default:
		c.Add(kinds.OneOf(c.path.Child("completionMode"), *spec.CompletionMode, batchv1.NonIndexedCompletion, batchv1.IndexedCompletion)...)
	}
}

func (c *jobCheck) indexLimits() {
	spec := c.spec
	atMost := func(name string, value *int32, limit int32, wording string) {
		if value != nil && *value > limit {
			c.Invalid(c.path.Child(name), *value, "must be less than or equal to "+wording)
		}
	}
	if spec.Completions == nil {
		c.Missing(c.path.Child("completions"), "when completion mode is Indexed")
	}
	atMost("parallelism", spec.Parallelism, manyIndexes, fmt.Sprintf("%d when completion mode is Indexed", manyIndexes))
	if spec.Completions != nil {
		atMost("maxFailedIndexes", spec.MaxFailedIndexes, *spec.Completions, "completions")
	}
	atMost("maxFailedIndexes", spec.MaxFailedIndexes, manyIndexes, fmt.Sprint(manyIndexes))
	if ptr.Deref(spec.Completions, 0) <= manyIndexes || spec.BackoffLimitPerIndex == nil {
		return
	}
	if spec.MaxFailedIndexes == nil {
		c.Missing(c.path.Child("maxFailedIndexes"), fmt.Sprintf("must be specified when completions is above %d", manyIndexes))
	}
	wording := fmt.Sprintf("%d when completions are above %d and used with backoff limit per index", limitWithManyIndexes, manyIndexes)
	atMost("parallelism", spec.Parallelism, limitWithManyIndexes, wording)
	atMost("maxFailedIndexes", spec.MaxFailedIndexes, limitWithManyIndexes, wording)
}

func (c *jobCheck) restartPolicy() {
	switch path, policy := c.path.Child("template", "spec", "restartPolicy"), c.spec.Template.Spec.RestartPolicy; {
	case policy == corev1.RestartPolicyAlways:
		// That is the default, so most likely the user set nothing.
		c.Missing(path, `valid values: "OnFailure", "Never"`)
	case policy == corev1.RestartPolicyOnFailure && c.spec.PodFailurePolicy != nil:
		c.Invalid(path, policy, `only "Never" is supported when podFailurePolicy is specified`)
	default:
		c.Add(kinds.OneOf(path, policy, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)...)
	}
}

func (c *jobCheck) update(oldJob *batchv1.Job) {
	spec, old := c.spec, &oldJob.Spec
	switch path := c.path.Child("completions"); {
	case !isIndexed(spec):
		c.Immutable(path, spec.Completions, old.Completions)
	case spec.Completions != nil && !ptr.Equal(spec.Completions, old.Completions) && !ptr.Equal(spec.Completions, spec.Parallelism):
		c.Invalid(path, *spec.Completions, "can only be modified in tandem with spec.parallelism")
	}
	c.Immutable(c.path.Child("selector"), spec.Selector, old.Selector)
	allowed := old.Template
	if *old.Suspend && oldJob.Status.StartTime == nil {
		// Until a suspended job first runs, a queue may steer where its pods go.
		sent := &spec.Template
		allowed.Labels, allowed.Annotations = sent.Labels, sent.Annotations
		allowed.Spec.NodeSelector, allowed.Spec.Tolerations = sent.Spec.NodeSelector, sent.Spec.Tolerations
		allowed.Spec.SchedulingGates = sent.Spec.SchedulingGates
		if podspec.SamePodAffinity(sent.Spec.Affinity, allowed.Spec.Affinity) {
			allowed.Spec.Affinity = sent.Spec.Affinity
		}
	}
	c.Immutable(c.path.Child("template"), spec.Template, allowed)
	c.Immutable(c.path.Child("completionMode"), spec.CompletionMode, old.CompletionMode)
	c.Immutable(c.path.Child("podFailurePolicy"), spec.PodFailurePolicy, old.PodFailurePolicy)
	c.Immutable(c.path.Child("backoffLimitPerIndex"), spec.BackoffLimitPerIndex, old.BackoffLimitPerIndex)
	c.Immutable(c.path.Child("managedBy"), spec.ManagedBy, old.ManagedBy)
	c.Immutable(c.path.Child("successPolicy"), spec.SuccessPolicy, old.SuccessPolicy)
}
