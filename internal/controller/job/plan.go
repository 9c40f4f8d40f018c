package job

import (
	"cmp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/controller/jobstate"
)

// maxUncounted bounds the size of a Job's status.
const maxUncounted = 500

// plan is the next step of a Job. Its parts are carried out in this order.
type plan struct {
	status  batchv1.JobStatus
	release []*corev1.Pod // lose their finalizer
	track   []*corev1.Pod // were adopted, and get one
	delete  []*corev1.Pod
	create  []attempt
	wakeAt  time.Time
}

type planner struct {
	plan
	job *batchv1.Job
	now metav1.Time

	pods, active, terminating []*corev1.Pod
	succeeded, failed         int32 // including pods that the status does not count yet
	completedIndexes          indexes
	failedIndexes             indexes
	// lastFailure has, by index, the pod whose annotations carry the count of failures until it has a successor.
	lastFailure map[int]*corev1.Pod
}

// decide plans a step for a Job that has not finished. It creates no pod before notBefore.
func decide(job *batchv1.Job, pods []*corev1.Pod, notBefore time.Time, now metav1.Time) plan {
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	p := &planner{plan: plan{status: *job.Status.DeepCopy()}, job: job, now: now, pods: pods}
	p.observe()
	ending := jobstate.Holding(&p.status, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget)
	if ending == nil {
		p.noteSuspension()
		if ending = p.verdict(); ending != nil {
			p.setCondition(*ending)
		}
	}
	p.account(ending)
	switch {
	case ending != nil:
		p.delete = p.active
		p.finish(*ending)
	case job.DeletionTimestamp == nil:
		p.wakeAt = p.deadline()
		p.scale(notBefore)
	}
	return p.plan
}

func (p *planner) noteSuspension() {
	suspended := ptr.Deref(p.job.Spec.Suspend, false)
	switch noted := jobstate.Holding(&p.status, batchv1.JobSuspended) != nil; {
	case suspended && !noted:
		p.setCondition(*p.condition(batchv1.JobSuspended, "JobSuspended", "Job suspended"))
	case !suspended && noted:
		resumed := *p.condition(batchv1.JobSuspended, "JobResumed", "Job resumed")
		resumed.Status = corev1.ConditionFalse
		p.setCondition(resumed)
	}
	// activeDeadlineSeconds starts anew on resuming, and the API lets startTime change only while a Job is suspended.
	if p.status.StartTime = cmp.Or(p.status.StartTime, &p.now); suspended {
		p.status.StartTime = nil
	}
}

// finish adds the final condition once no pod runs and every one is counted.
func (p *planner) finish(ending batchv1.JobCondition) {
	uncounted := p.status.UncountedTerminatedPods
	if len(p.active)+len(p.terminating)+len(uncounted.Succeeded)+len(uncounted.Failed)+len(p.release) > 0 {
		return
	}
	p.status.StartTime = cmp.Or(p.status.StartTime, &p.now)
	if ending.Type == batchv1.JobFailureTarget {
		p.setCondition(*p.condition(batchv1.JobFailed, ending.Reason, ending.Message))
		return
	}
	p.setCondition(*p.condition(batchv1.JobComplete, ending.Reason, ending.Message))
	p.status.CompletionTime = &p.now
}

func (p *planner) condition(conditionType batchv1.JobConditionType, reason, message string) *batchv1.JobCondition {
	return &batchv1.JobCondition{
		Type: conditionType, Status: corev1.ConditionTrue, Reason: reason, Message: message, LastProbeTime: p.now, LastTransitionTime: p.now,
	}
}

func (p *planner) setCondition(condition batchv1.JobCondition) {
	if i := slices.IndexFunc(p.status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == condition.Type }); i >= 0 {
		p.status.Conditions[i] = condition
	} else {
		p.status.Conditions = append(p.status.Conditions, condition)
	}
}
