package job

import (
	"fmt"
	"math"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// verdict returns the condition that says that the Job is to fail or to succeed, or nil while that is open.
func (p *planner) verdict() *batchv1.JobCondition {
	fail := func(reason, message string) *batchv1.JobCondition {
		return p.condition(batchv1.JobFailureTarget, reason, message)
	}
	spec := &p.job.Spec
	for _, pod := range p.pods {
		if action, message := failureAction(p.job, pod); action == batchv1.PodFailurePolicyActionFailJob && tracked(pod) {
			return fail(batchv1.JobReasonPodFailurePolicy, message)
		}
	}
	failedIndexes, deadline := int32(p.failedIndexes.count()), p.deadline()
	switch {
	case p.backoffLimitExceeded():
		return fail(batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit")
	case !deadline.IsZero() && !p.now.Time.Before(deadline):
		return fail(batchv1.JobReasonDeadlineExceeded, "Job was active longer than specified deadline")
	case spec.MaxFailedIndexes != nil && failedIndexes > *spec.MaxFailedIndexes:
		return fail(batchv1.JobReasonMaxFailedIndexesExceeded, "Job has exceeded the specified maximal number of failed indexes")
	case failedIndexes > 0 && failedIndexes+p.succeeded >= *spec.Completions:
		return fail(batchv1.JobReasonFailedIndexes, "Job has failed indexes")
	}
	if rule := p.metSuccessRule(); rule >= 0 {
		return p.condition(batchv1.JobSuccessCriteriaMet, batchv1.JobReasonSuccessPolicy, fmt.Sprintf("Matched rules at index %d", rule))
	}
	if len(p.active) == 0 && p.succeeded >= ptr.Deref(spec.Completions, 1) {
		return p.condition(batchv1.JobSuccessCriteriaMet, batchv1.JobReasonCompletionsReached, "Reached expected number of succeeded pods")
	}
	return nil
}

// deadline returns when the Job has been active for too long, or zero.
func (p *planner) deadline() time.Time {
	if p.job.Spec.ActiveDeadlineSeconds == nil || p.status.StartTime == nil || ptr.Deref(p.job.Spec.Suspend, false) {
		return time.Time{}
	}
	return p.status.StartTime.Add(controller.Seconds(*p.job.Spec.ActiveDeadlineSeconds))
}

func (p *planner) backoffLimitExceeded() bool {
	limit := ptr.Deref(p.job.Spec.BackoffLimit, math.MaxInt32)
	var restarts int32
	if p.job.Spec.Template.Spec.RestartPolicy == corev1.RestartPolicyOnFailure {
		for _, pod := range slices.Concat(p.active, p.terminating) {
			for _, status := range containerStatuses(pod) {
				restarts += status.RestartCount
			}
		}
	}
	return p.failed > limit || restarts >= max(limit, 1)
}

// metSuccessRule returns the position of the first rule of the success policy that is met, or -1.
func (p *planner) metSuccessRule() int {
	if p.job.Spec.SuccessPolicy == nil || p.succeeded == 0 {
		return -1
	}
	return slices.IndexFunc(p.job.Spec.SuccessPolicy.Rules, func(rule batchv1.SuccessPolicyRule) bool {
		if rule.SucceededIndexes == nil {
			return rule.SucceededCount != nil && p.succeeded >= *rule.SucceededCount
		}
		wanted := parseIndexes(*rule.SucceededIndexes, int(*p.job.Spec.Completions))
		return len(wanted) > 0 && wanted.overlap(p.completedIndexes) >= int(ptr.Deref(rule.SucceededCount, int32(wanted.count())))
	})
}
