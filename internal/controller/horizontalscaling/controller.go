// Package horizontalscaling sets the replicas of each HorizontalPodAutoscaler's target from its metrics.
package horizontalscaling

import (
	"cmp"
	"context"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/allresources"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

// Definition is the horizontal pod autoscaler.
var Definition = controller.Definition{
	Name: "horizontal-pod-autoscaler-controller", Aliases: []string{"horizontalpodautoscaling"},
	ServiceAccount: "horizontal-pod-autoscaler", Start: start,
}

type autoscaler = autoscalingv2.HorizontalPodAutoscaler

// settings are controller.AutoscalerOptions with their defaults.
type settings struct {
	period, downWindow, cpuInitialization, readinessDelay time.Duration
	tolerance                                             float64
}

func settingsOf(options controller.AutoscalerOptions) settings {
	return settings{
		period:            cmp.Or(options.SyncPeriod, 15*time.Second),
		downWindow:        ptr.Deref(options.DownscaleStabilization, 5*time.Minute),
		cpuInitialization: ptr.Deref(options.CPUInitializationPeriod, 5*time.Minute),
		readinessDelay:    ptr.Deref(options.InitialReadinessDelay, 30*time.Second),
		tolerance:         ptr.Deref(options.Tolerance, 0.1),
	}
}

type reconciler struct {
	settings
	env       controller.Env
	resources *allresources.Set
	events    *events.Recorder
	histories controller.Memory[history]
	claims    claims
}

func start(ctx context.Context, env controller.Env) error {
	if env.Metrics == nil {
		return nil
	}
	r := &reconciler{
		settings: settingsOf(env.Options.Autoscaler), env: env,
		resources: allresources.New(env, func() {}), events: env.Recorder("horizontal-pod-autoscaler"),
	}
	if err := r.resources.Start(ctx); err != nil {
		return err
	}
	loop := controller.NewLoop(env, client.HorizontalPodAutoscalers, r.sync)
	// A change of status starts no round: each round may double the size, and the metrics need time to follow.
	return loop.Objects.Subscribe(ctx, func(old, current *autoscaler) {
		switch {
		case current == nil:
			r.histories.Forget(old)
			r.claims.drop(old)
		case old == nil && len(current.Status.Conditions) > 0: // after a restart, the metrics' servers have yet to be found
			loop.AddAfter(controller.KeyOf(current), r.period)
		case old == nil || !equality.Semantic.DeepEqual(old.Spec, current.Spec):
			loop.Add(controller.KeyOf(current))
		}
	})
}

// sync fails only if a write should be tried again at once. Any other trouble is for the status and the next round.
func (r *reconciler) sync(ctx context.Context, hpa *autoscaler) (time.Time, error) {
	this := &round{reconciler: r, hpa: hpa, status: *hpa.Status.DeepCopy(), now: r.env.Clock.Now()}
	next := this.now.Add(r.period)
	if err := this.run(ctx); err != nil {
		return next, err
	}
	return next, r.writeStatus(ctx, hpa, this.status)
}

// writeStatus outlasts a change of the autoscaler during the round, since the round's scaling has happened.
func (r *reconciler) writeStatus(ctx context.Context, hpa *autoscaler, status autoscalingv2.HorizontalPodAutoscalerStatus) error {
	autoscalers := client.HorizontalPodAutoscalers.On(r.env.Client)
	latest, err := autoscalers.Get(ctx, hpa.Namespace, hpa.Name)
	if err != nil || latest.UID != hpa.UID || equality.Semantic.DeepEqual(latest.Status, status) {
		return controller.IgnoreNotFound(err)
	}
	updated := *latest
	updated.Status = status
	_, err = autoscalers.UpdateStatus(ctx, &updated)
	return controller.IgnoreNotFound(err)
}
