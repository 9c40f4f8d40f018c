// Package cronjob creates Jobs on a schedule.
package cronjob

import (
	"context"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/controller/parallel"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

// Definition is the CronJob controller.
var Definition = controller.Definition{Name: "cronjob-controller", Aliases: []string{"cronjob"}, ServiceAccount: "cronjob-controller", Start: start}

type reconciler struct {
	env    controller.Env
	events *events.Recorder
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{env: env, events: env.Recorder("cronjob-controller")}
	loop := controller.NewLoop(env, client.CronJobs, r.sync)
	wake := ownership.Waker[*batchv1.Job](ctx, loop, func(*batchv1.CronJob) labels.Selector { return labels.Nothing() })
	return errors.Join(client.Jobs.On(env.Client).Subscribe(ctx, wake), loop.Start(ctx))
}

func (r *reconciler) sync(ctx context.Context, cronJob *batchv1.CronJob) (time.Time, error) {
	jobs, err := ownership.Controlled(ctx, r.env.Client, client.Jobs, cronJob)
	if err != nil {
		return time.Time{}, err
	}
	subject := events.About(client.CronJobs.Resource, cronJob)
	next := decide(cronJob, jobs, r.env.Now().Time)
	failure := r.deleteJobs(ctx, subject, next.replace)
	if failure == nil && next.create != nil {
		failure = r.createJob(ctx, subject, &next)
	}
	if !equality.Semantic.DeepEqual(next.status, cronJob.Status) {
		updated := *cronJob
		updated.Status = next.status
		if _, err := client.CronJobs.On(r.env.Client).UpdateStatus(ctx, &updated); err != nil {
			return next.wakeAt, err
		}
	}
	for _, note := range next.notes {
		if note.warning {
			r.events.Warning(subject, note.reason, "%s", note.message)
		} else {
			r.events.Normal(subject, note.reason, "%s", note.message)
		}
	}
	// History goes only after the status has recorded it: until then a Job is the only proof that its slot was served.
	return next.wakeAt, errors.Join(failure, r.deleteJobs(ctx, subject, next.expired))
}

func (r *reconciler) createJob(ctx context.Context, subject corev1.ObjectReference, next *plan) error {
	job, err := client.Jobs.On(r.env.Client).Create(ctx, next.create)
	if err != nil {
		if !controller.NamespaceTerminating(err) {
			r.events.Warning(subject, "FailedCreate", "Error creating job: %v", err)
		}
		return err
	}
	r.events.Normal(subject, "SuccessfulCreate", "Created job %s", job.Name)
	next.started(job)
	return nil
}

func (r *reconciler) deleteJobs(ctx context.Context, subject corev1.ObjectReference, jobs []*batchv1.Job) error {
	return parallel.Each(jobs, func(job *batchv1.Job) error {
		err := controller.Delete(ctx, r.env.Client, client.Jobs.Resource, job)
		if err != nil {
			r.events.Warning(subject, "FailedDelete", "Deleted job: %v", err)
		} else {
			r.events.Normal(subject, "SuccessfulDelete", "Deleted job %s", job.Name)
		}
		return err
	})
}
