package cronjob

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/jobstate"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

// plan is the next step of a CronJob.
type plan struct {
	replace []*batchv1.Job // make way for the new Job
	create  *batchv1.Job
	slot    time.Time      // the scheduled time that is due
	expired []*batchv1.Job // are beyond the history limits
	status  batchv1.CronJobStatus
	notes   []note
	wakeAt  time.Time
}

// note is an event.
type note struct {
	warning         bool
	reason, message string
}

func decide(cronJob *batchv1.CronJob, jobs []*batchv1.Job, now time.Time) plan {
	slices.SortFunc(jobs, func(a, b *batchv1.Job) int {
		return cmp.Or(startOf(a).Compare(startOf(b)), cmp.Compare(a.Name, b.Name))
	})
	p := plan{status: *cronJob.Status.DeepCopy()}
	if cronJob.DeletionTimestamp == nil && !ptr.Deref(cronJob.Spec.Suspend, false) {
		p.findSlot(cronJob, now)
	}
	var due *batchv1.Job
	if !p.slot.IsZero() {
		due = newJob(cronJob, p.slot)
		// The Job is there already if the last sync could not write its status.
		if i := slices.IndexFunc(jobs, func(job *batchv1.Job) bool { return job.Name == due.Name }); i >= 0 {
			p.started(jobs[i])
			due = nil
		}
	}
	running := p.review(jobs)
	p.expire(jobs, batchv1.JobComplete, cronJob.Spec.SuccessfulJobsHistoryLimit)
	p.expire(jobs, batchv1.JobFailed, cronJob.Spec.FailedJobsHistoryLimit)
	switch policy := cronJob.Spec.ConcurrencyPolicy; {
	case due == nil:
	case policy == batchv1.ForbidConcurrent && len(running) > 0:
		p.note(false, "JobAlreadyActive", "Not starting job because prior execution is running and concurrency policy is Forbid")
	case policy == batchv1.ReplaceConcurrent:
		p.replace, p.create = running, due
	default:
		p.create = due
	}
	return p
}

func (p *plan) findSlot(cronJob *batchv1.CronJob, now time.Time) {
	spec := &cronJob.Spec
	zone, err := zoneOf(spec)
	if err != nil {
		p.note(true, "UnknownTimeZone", "invalid timeZone: %q: %v", *spec.TimeZone, err)
		return
	}
	schedule, err := cron.ParseStandard(spec.Schedule)
	if err != nil {
		p.note(true, "UnparseableSchedule", "unparseable schedule: %q : %v", spec.Schedule, err)
		return
	}
	since := cmp.Or(p.status.LastScheduleTime, &cronJob.CreationTimestamp).In(zone)
	window := now.Sub(since)
	if spec.StartingDeadlineSeconds != nil {
		window = min(window, controller.Seconds(*spec.StartingDeadlineSeconds))
	}
	var missed int
	p.slot, missed, p.wakeAt = slots(schedule, since, now.Add(-window).In(zone), now.In(zone))
	if missed > manyMissed {
		p.note(true, "TooManyMissedTimes", "too many missed start times. Set or decrease .spec.startingDeadlineSeconds or check clock skew")
	}
	if p.wakeAt.IsZero() {
		p.note(true, "InvalidSchedule", "invalid schedule: %s : it never comes due", spec.Schedule)
	}
}

// review brings the list of active Jobs up to date, and returns them.
func (p *plan) review(jobs []*batchv1.Job) (running []*batchv1.Job) {
	unseen := slices.Clone(p.status.Active)
	for _, job := range jobs {
		isJob := func(ref corev1.ObjectReference) bool { return ref.UID == job.UID }
		listed, outcome := slices.ContainsFunc(unseen, isJob), jobstate.Outcome(job)
		unseen = slices.DeleteFunc(unseen, isJob)
		switch {
		case listed && outcome == nil:
			running = append(running, job)
		case listed:
			p.unlist(job.UID)
			p.note(false, "SawCompletedJob", "Saw completed job: %s, condition: %s", job.Name, outcome.Type)
		case outcome == nil && job.DeletionTimestamp == nil:
			p.note(true, "UnexpectedJob", "Saw a job that the controller did not create or forgot: %s", job.Name)
		}
		if done := job.Status.CompletionTime; done != nil && (p.status.LastSuccessfulTime == nil || p.status.LastSuccessfulTime.Before(done)) {
			p.status.LastSuccessfulTime = done
		}
	}
	for _, ref := range unseen {
		p.unlist(ref.UID)
		p.note(false, "MissingJob", "Active job went missing: %s", ref.Name)
	}
	return running
}

func (p *plan) expire(jobs []*batchv1.Job, outcome batchv1.JobConditionType, limit *int32) {
	ended := slices.DeleteFunc(slices.Clone(jobs), func(job *batchv1.Job) bool {
		return jobstate.Holding(&job.Status, outcome) == nil || job.DeletionTimestamp != nil
	})
	p.expired = append(p.expired, ended[:max(len(ended)-int(ptr.Deref(limit, math.MaxInt32)), 0)]...)
}

// started records that a Job serves the slot.
func (p *plan) started(job *batchv1.Job) {
	for _, replaced := range p.replace {
		p.unlist(replaced.UID)
	}
	p.unlist(job.UID)
	p.status.Active = append(p.status.Active, events.About(client.Jobs.Resource, job))
	p.status.LastScheduleTime = &metav1.Time{Time: p.slot}
}

func (p *plan) unlist(job types.UID) {
	p.status.Active = slices.DeleteFunc(p.status.Active, func(ref corev1.ObjectReference) bool { return ref.UID == job })
}

func (p *plan) note(warning bool, reason, format string, args ...any) {
	p.notes = append(p.notes, note{warning: warning, reason: reason, message: fmt.Sprintf(format, args...)})
}

func startOf(job *batchv1.Job) time.Time {
	return cmp.Or(job.Status.StartTime, &job.CreationTimestamp).Time
}

// newJob names the Job for its slot, so that no slot is served twice.
func newJob(cronJob *batchv1.CronJob, slot time.Time) *batchv1.Job {
	if cronJob.Spec.TimeZone == nil {
		slot = slot.UTC()
	}
	template := &cronJob.Spec.JobTemplate
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cronJob.Namespace, Name: fmt.Sprintf("%s-%d", cronJob.Name, slot.Unix()/60), Labels: template.Labels,
			Annotations:     controller.With(template.Annotations, batchv1.CronJobScheduledTimestampAnnotation, slot.Format(time.RFC3339)),
			OwnerReferences: []metav1.OwnerReference{ownership.Of(client.CronJobs, cronJob).Reference()},
		},
		Spec: template.Spec,
	}
}
