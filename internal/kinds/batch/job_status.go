package batch

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

var statusPath = field.NewPath("status")

// statusCheck validates an update of a job's status.
type statusCheck struct {
	kinds.Problems
	job, old *batchv1.Job
}

func validateJobStatus(r *kinds.Request, j, old *batchv1.Job) field.ErrorList {
	c := statusCheck{job: j, old: old}
	c.counts()
	// Once other controllers may write the status, the server holds them to what the built-in one does.
	if r.Enabled("JobManagedBy") {
		c.conditions()
		c.progress()
		c.indexes()
		c.neverGoesBack()
	}
	c.successCriteria(r.Enabled("JobManagedBy") || r.Enabled("JobPodReplacementPolicy") || holds(old, batchv1.JobSuccessCriteriaMet))
	return c.Errors
}

func finished(j *batchv1.Job) bool {
	return holds(j, batchv1.JobComplete) || holds(j, batchv1.JobFailed)
}

// rule refuses a status that breaks a rule, unless the stored one broke it too: that one must stay writable.
func (c *statusCheck) rule(err *field.Error, broken func(j *batchv1.Job) bool) {
	if broken(c.job) && !broken(c.old) {
		c.Add(err)
	}
}

func conditionsError(detail string) *field.Error {
	return field.Invalid(statusPath.Child("conditions"), field.OmitValueType{}, detail)
}

func both(one, other batchv1.JobConditionType) func(*batchv1.Job) bool {
	return func(j *batchv1.Job) bool { return holds(j, one) && holds(j, other) }
}

func without(one, other batchv1.JobConditionType) func(*batchv1.Job) bool {
	return func(j *batchv1.Job) bool { return holds(j, one) && !holds(j, other) }
}

func (c *statusCheck) counts() {
	s := &c.job.Status
	c.Add(kinds.NotNegative(statusPath.Child("active"), &s.Active)...)
	c.Add(kinds.NotNegative(statusPath.Child("succeeded"), &s.Succeeded)...)
	c.Add(kinds.NotNegative(statusPath.Child("failed"), &s.Failed)...)
	c.Add(kinds.NotNegative(statusPath.Child("ready"), s.Ready)...)
	c.Add(kinds.NotNegative(statusPath.Child("terminating"), s.Terminating)...)
	if s.UncountedTerminatedPods == nil {
		return
	}
	listed := map[types.UID]bool{}
	check := func(list string, pods []types.UID) {
		for i, uid := range pods {
			if path := statusPath.Child("uncountedTerminatedPods", list).Index(i); uid == "" {
				c.Invalid(path, uid, "must not be empty")
			} else if listed[uid] {
				c.Add(field.Duplicate(path, uid))
			}
			listed[uid] = true
		}
	}
	check("succeeded", s.UncountedTerminatedPods.Succeeded)
	check("failed", s.UncountedTerminatedPods.Failed)
}

func (c *statusCheck) conditions() {
	c.rule(conditionsError("cannot set Complete=True and Failed=true conditions"), both(batchv1.JobComplete, batchv1.JobFailed))
	c.rule(conditionsError("cannot set Complete=True and FailureTarget=true conditions"), both(batchv1.JobComplete, batchv1.JobFailureTarget))
	c.completionTime()
	c.rule(conditionsError("cannot set Failed=True condition without the FailureTarget=true condition"),
		without(batchv1.JobFailed, batchv1.JobFailureTarget))
	c.rule(conditionsError("cannot set Complete=True condition without the SuccessCriteriaMet=true condition"),
		without(batchv1.JobComplete, batchv1.JobSuccessCriteriaMet))
}

func (c *statusCheck) completionTime() {
	end, ended := statusPath.Child("completionTime"), c.job.Status.CompletionTime
	c.rule(field.Invalid(end, ended, "cannot set completionTime when there is no Complete=True condition"),
		func(j *batchv1.Job) bool { return j.Status.CompletionTime != nil && !holds(j, batchv1.JobComplete) })
	c.rule(field.Required(end, "completionTime is required for Complete jobs"),
		func(j *batchv1.Job) bool { return j.Status.CompletionTime == nil && holds(j, batchv1.JobComplete) })
	c.rule(field.Invalid(end, ended, "completionTime cannot be set before startTime"),
		func(j *batchv1.Job) bool { return j.Status.CompletionTime.Before(j.Status.StartTime) })
}

// progress checks that a finished job has started and has no pods left, and that ready pods are active.
func (c *statusCheck) progress() {
	s := &c.job.Status
	c.rule(field.Invalid(statusPath.Child("active"), s.Active, "active>0 is invalid for finished job"),
		func(j *batchv1.Job) bool { return j.Status.Active > 0 && finished(j) })
	c.rule(field.Required(statusPath.Child("startTime"), "startTime is required for finished job"),
		func(j *batchv1.Job) bool { return j.Status.StartTime == nil && finished(j) })
	c.rule(field.Invalid(statusPath.Child("uncountedTerminatedPods"), s.UncountedTerminatedPods, "uncountedTerminatedPods needs to be empty for finished job"),
		func(j *batchv1.Job) bool {
			pods := j.Status.UncountedTerminatedPods
			return pods != nil && len(pods.Succeeded)+len(pods.Failed) > 0 && finished(j)
		})
	c.rule(field.Invalid(statusPath.Child("terminating"), s.Terminating, "terminating>0 is invalid for finished job"),
		func(j *batchv1.Job) bool { return ptr.Deref(j.Status.Terminating, 0) > 0 && finished(j) })
	c.rule(field.Invalid(statusPath.Child("ready"), s.Ready, "cannot set more ready pods than active"),
		func(j *batchv1.Job) bool { return j.Status.Ready != nil && *j.Status.Ready > j.Status.Active })
}

// indexes checks only a list that changed: a job that was scaled down may still list indexes that it no longer has.
func (c *statusCheck) indexes() {
	spec, s := &c.job.Spec, &c.job.Status
	completedPath, failedPath := statusPath.Child("completedIndexes"), statusPath.Child("failedIndexes")
	completedChanged, failedChanged := s.CompletedIndexes != c.old.Status.CompletedIndexes, !ptr.Equal(s.FailedIndexes, c.old.Status.FailedIndexes)
	if completedChanged && s.CompletedIndexes != "" && !isIndexed(spec) {
		c.Invalid(completedPath, s.CompletedIndexes, "cannot set non-empty completedIndexes when non-indexed completion mode")
	}
	if failedChanged && s.FailedIndexes != nil && spec.BackoffLimitPerIndex == nil {
		c.Invalid(failedPath, *s.FailedIndexes, "cannot set non-null failedIndexes when backoffLimitPerIndex is null")
	}
	if spec.Completions == nil || !completedChanged && !failedChanged {
		return
	}
	completed, err := parseIndexes(s.CompletedIndexes, *spec.Completions)
	if err != nil && completedChanged {
		c.Invalid(completedPath, s.CompletedIndexes, "error parsing completedIndexes: "+err.Error())
	}
	failed, err := parseIndexes(ptr.Deref(s.FailedIndexes, ""), *spec.Completions)
	if err != nil && failedChanged && spec.BackoffLimitPerIndex != nil {
		c.Invalid(failedPath, *s.FailedIndexes, "error parsing failedIndexes: "+err.Error())
	}
	if index, shared := completed.firstShared(failed); shared {
		c.Invalid(failedPath, *s.FailedIndexes, fmt.Sprintf("failedIndexes and completedIndexes overlap at index: %d", index))
	}
}

func (c *statusCheck) neverGoesBack() {
	spec, s, old := &c.job.Spec, &c.job.Status, &c.old.Status
	for _, condition := range []batchv1.JobConditionType{batchv1.JobFailed, batchv1.JobComplete, batchv1.JobFailureTarget} {
		if holds(c.old, condition) && !holds(c.job, condition) {
			c.Add(conditionsError(fmt.Sprintf("cannot disable the terminal %s=True condition", condition)))
		}
	}
	if s.Failed < old.Failed {
		c.Invalid(statusPath.Child("failed"), s.Failed, "cannot decrease the failed counter")
	}
	if elastic := isIndexed(spec) && ptr.Equal(spec.Completions, spec.Parallelism); s.Succeeded < old.Succeeded && !elastic {
		c.Invalid(statusPath.Child("succeeded"), s.Succeeded, "cannot decrease the succeeded counter")
	}
	if old.CompletionTime != nil && s.CompletionTime != nil && !s.CompletionTime.Equal(old.CompletionTime) {
		c.Invalid(statusPath.Child("completionTime"), s.CompletionTime, "completionTime cannot be mutated")
	}
	if old.StartTime != nil && !s.StartTime.Equal(old.StartTime) && !*spec.Suspend {
		c.Missing(statusPath.Child("startTime"), "startTime cannot be removed for unsuspended job")
	}
}

func (c *statusCheck) successCriteria(allowedWithoutPolicy bool) {
	met, wasMet, hasPolicy := holds(c.job, batchv1.JobSuccessCriteriaMet), holds(c.old, batchv1.JobSuccessCriteriaMet), c.job.Spec.SuccessPolicy != nil
	refuse := func(wrong bool, detail string) {
		if wrong {
			c.Add(conditionsError(detail))
		}
	}
	refuse(met && !hasPolicy && !allowedWithoutPolicy, "cannot set SuccessCriteriaMet to Job without SuccessPolicy")
	refuse(met && holds(c.job, batchv1.JobFailed), "cannot set SuccessCriteriaMet=True and Failed=true conditions")
	refuse(met && holds(c.job, batchv1.JobFailureTarget), "cannot set SuccessCriteriaMet=True and FailureTarget=true conditions")
	refuse(!met && hasPolicy && holds(c.job, batchv1.JobComplete), "cannot set Complete=True for Job with SuccessPolicy unless SuccessCriteriaMet=True")
	refuse(wasMet && !met, "cannot disable the SuccessCriteriaMet=True condition")
	refuse(met && !wasMet && holds(c.old, batchv1.JobComplete), "cannot set SuccessCriteriaMet=True for Job already has Complete=true conditions")
}
