// Package job runs a Job's pods to completion.
//
// Each pod is counted exactly once, whenever it is deleted and whenever the server dies: it carries a finalizer
// until its outcome is listed in the Job's status, and moves from that list to a counter when the finalizer is gone.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/jobstate"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/controller/parallel"
	"github.com/pinnace-k8s/pinnace/internal/controller/podcontrol"
	"github.com/pinnace-k8s/pinnace/internal/controller/podstate"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const orphanWorkers = 16

// Definition is the Job controller.
var Definition = controller.Definition{Name: "job-controller", Aliases: []string{"job"}, ServiceAccount: "job-controller", Start: start}

type reconciler struct {
	env      controller.Env
	jobs     client.Typed[*batchv1.Job]
	pods     client.Typed[*corev1.Pod]
	control  podcontrol.Control
	orphans  *queue.Queue[controller.Key]
	backoffs controller.Memory[backoff]
}

func start(ctx context.Context, env controller.Env) error {
	r := &reconciler{
		env: env, jobs: client.Jobs.On(env.Client), pods: client.Pods.On(env.Client),
		control: podcontrol.Control{Client: env.Client, Events: env.Recorder("job-controller")},
	}
	r.orphans = queue.New(env.Queues, "pods without a Job", cmp.Or(env.Options.Workers[client.Jobs.Kind], orphanWorkers), r.releaseIfOrphan)
	loop := controller.NewLoop(env, client.Jobs, r.sync)
	wake := ownership.Waker[*corev1.Pod](ctx, loop, func(job *batchv1.Job) labels.Selector { return controller.Selector(job.Spec.Selector) })
	return errors.Join(
		r.pods.Subscribe(ctx, func(old, current *corev1.Pod) {
			wake(old, current)
			if current != nil && tracked(current) && podstate.Changed(old, current) {
				r.orphans.Add(controller.KeyOf(current))
			}
		}),
		r.jobs.Subscribe(ctx, func(old, current *batchv1.Job) {
			if current == nil {
				r.jobRemoved(ctx, old)
			}
		}),
		loop.StartWhere(ctx, managedHere),
	)
}

func managedHere(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) == batchv1.JobControllerName
}

func (r *reconciler) jobRemoved(ctx context.Context, job *batchv1.Job) {
	r.backoffs.Forget(job)
	pods, _ := ownership.Controlled(ctx, r.env.Client, client.Pods, job) // read from memory
	for _, pod := range pods {
		r.orphans.Add(controller.KeyOf(pod))
	}
}

// releaseIfOrphan removes the finalizer of a pod that no Job will count.
func (r *reconciler) releaseIfOrphan(ctx context.Context, key controller.Key) error {
	pod, err := r.pods.Get(ctx, key.Namespace, key.Name)
	if err != nil || !tracked(pod) {
		return controller.IgnoreNotFound(err)
	}
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		if ref.Kind != client.Jobs.Kind || ref.APIVersion != batchv1.SchemeGroupVersion.String() {
			return nil // another controller uses the same finalizer
		}
		if job, err := r.jobs.Get(ctx, key.Namespace, ref.Name); err == nil && job.UID == ref.UID {
			return nil
		}
		if job, err := r.jobs.GetLatest(ctx, key.Namespace, ref.Name); err != nil && !apierrors.IsNotFound(err) || err == nil && job.UID == ref.UID {
			return err
		}
	}
	return r.release(ctx, []*corev1.Pod{pod})
}

func (r *reconciler) sync(ctx context.Context, job *batchv1.Job) (time.Time, error) {
	if !managedHere(job) {
		return time.Time{}, nil
	}
	owner := ownership.Of(client.Jobs, job)
	if jobstate.Outcome(job) != nil {
		r.backoffs.Forget(job)
		pods, err := ownership.Controlled(ctx, r.env.Client, client.Pods, job)
		return time.Time{}, errors.Join(err, r.release(ctx, pods))
	}
	pods, err := ownership.Claim(ctx, r.env.Client, client.Pods, owner, ownership.Matching[*corev1.Pod](controller.Selector(job.Spec.Selector)))
	if err != nil {
		return time.Time{}, err
	}
	next := decide(job, pods, r.backoffs.Of(job).observe(job, pods), r.env.Now())
	// The status must be safe before any finalizer goes.
	if !equality.Semantic.DeepEqual(next.status, job.Status) {
		updated := *job
		updated.Status = next.status
		if _, err := r.jobs.UpdateStatus(ctx, &updated); err != nil {
			return time.Time{}, err
		}
		r.announce(job, &updated)
	}
	if err := errors.Join(r.release(ctx, next.release), r.track(ctx, next.track)); err != nil {
		return next.wakeAt, err
	}
	return next.wakeAt, errors.Join(
		r.control.Delete(ctx, owner, next.delete),
		r.control.Create(ctx, owner, len(next.create), func(i int) *corev1.Pod { return newPod(job, next.create[i]) }),
	)
}

func (r *reconciler) release(ctx context.Context, pods []*corev1.Pod) error {
	return parallel.Each(slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !tracked(pod) }), func(pod *corev1.Pod) error {
		return r.patchFinalizers(ctx, pod, "$deleteFromPrimitiveList/finalizers")
	})
}

func (r *reconciler) track(ctx context.Context, pods []*corev1.Pod) error {
	return parallel.Each(pods, func(pod *corev1.Pod) error { return r.patchFinalizers(ctx, pod, "finalizers") })
}

func (r *reconciler) patchFinalizers(ctx context.Context, pod *corev1.Pod, field string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,%q:[%q]}}`, pod.UID, field, batchv1.JobTrackingFinalizer)
	_, err := r.pods.Patch(ctx, "", pod.Namespace, pod.Name, types.StrategicMergePatchType, patch)
	return controller.IgnoreNotFound(err)
}

func (r *reconciler) announce(before, after *batchv1.Job) {
	recorder, subject := r.control.Events, events.About(client.Jobs.Resource, after)
	was, is := jobstate.Holding(&before.Status, batchv1.JobSuspended) != nil, jobstate.Holding(&after.Status, batchv1.JobSuspended) != nil
	switch outcome := jobstate.Outcome(after); {
	case outcome != nil && outcome.Type == batchv1.JobComplete:
		recorder.Normal(subject, "Completed", "Job completed")
	case outcome != nil:
		recorder.Warning(subject, outcome.Reason, "%s", outcome.Message)
	case is && !was:
		recorder.Normal(subject, "Suspended", "Job suspended")
	case was && !is:
		recorder.Normal(subject, "Resumed", "Job resumed")
	}
}
