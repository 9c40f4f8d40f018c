// Package ttlafterfinished deletes a finished Job when its ttlSecondsAfterFinished have passed.
package ttlafterfinished

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/jobstate"
)

// Definition is the TTL-after-finished controller.
var Definition = controller.Definition{
	Name: "ttl-after-finished-controller", Aliases: []string{"ttl-after-finished"}, ServiceAccount: "ttl-after-finished-controller", Start: start,
}

func start(ctx context.Context, env controller.Env) error {
	loop := controller.NewLoop(env, client.Jobs, func(ctx context.Context, job *batchv1.Job) (time.Time, error) {
		if at := expiry(job); at.IsZero() || at.After(env.Clock.Now()) {
			return at, nil
		}
		return time.Time{}, controller.DeleteUnchanged(ctx, env.Client, client.Jobs.Resource, job, metav1.DeletePropagationForeground)
	})
	return loop.StartWhere(ctx, func(job *batchv1.Job) bool { return !expiry(job).IsZero() })
}

// expiry returns when a Job is to be deleted, or zero.
func expiry(job *batchv1.Job) time.Time {
	outcome := jobstate.Outcome(job)
	if outcome == nil || outcome.LastTransitionTime.IsZero() || job.Spec.TTLSecondsAfterFinished == nil || job.DeletionTimestamp != nil {
		return time.Time{}
	}
	return outcome.LastTransitionTime.Add(controller.Seconds(*job.Spec.TTLSecondsAfterFinished))
}
