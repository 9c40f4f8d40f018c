// Package verticalscaling measures the pods of each VerticalPodAutoscaler, recommends their size, and updates those that
// are far from it. Admission sizes new pods.
package verticalscaling

import (
	"context"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinnace-k8s/pinnace/internal/api/vpa"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/allresources"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/sizing"
)

// period is the time between two rounds.
const period = 10 * time.Second

// Definition is the vertical pod autoscaler.
var Definition = controller.Definition{
	Name: sizing.Controller, Aliases: []string{"verticalpodautoscaling"}, ServiceAccount: "vertical-pod-autoscaler", Start: start,
}

type reconciler struct {
	env       controller.Env
	resources *allresources.Set
	finder    sizing.Finder
	events    *events.Recorder
	memories  controller.Memory[memory]
}

// memory is what lasts from one round of an autoscaler to the next.
type memory struct {
	target        autoscalingv1.CrossVersionObjectReference
	usages        map[string]*usage // by container; nil until the checkpoints are read
	checkpointDue time.Time
	resizingSince map[types.UID]time.Time
	warnings      sets.Set[string] // of the last round
}

func start(ctx context.Context, env controller.Env) error {
	if env.Metrics == nil {
		return nil
	}
	r := &reconciler{env: env, resources: allresources.New(env, func() {}), events: env.Recorder("vpa-updater")}
	r.finder = sizing.Finder{Client: env.Client, ResourceOf: r.resources.OfOwner}
	if err := r.resources.Start(ctx); err != nil {
		return err
	}
	loop := controller.NewLoop(env, sizing.Autoscalers, r.sync)
	return loop.Objects.Subscribe(ctx, func(old, current *unstructured.Unstructured) {
		switch {
		case current == nil:
			r.memories.Forget(old)
		case old == nil || old.GetGeneration() != current.GetGeneration():
			loop.Add(controller.KeyOf(current))
		}
	})
}

func (r *reconciler) sync(ctx context.Context, obj *unstructured.Unstructured) (time.Time, error) {
	this := &round{reconciler: r, stored: obj, memory: r.memories.Of(obj), now: r.env.Clock.Now(), warned: sets.New[string]()}
	defer func() { this.warnings = this.warned }()
	var err error
	if this.autoscaler, err = vpa.Decode[vpa.Autoscaler](obj); err != nil {
		this.warn("Unreadable", "Nothing is done until this is corrected: %v", err)
		return this.now.Add(period), nil
	}
	return this.now.Add(period), this.run(ctx)
}
