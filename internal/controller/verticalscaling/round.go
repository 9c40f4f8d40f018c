package verticalscaling

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/pinnace-k8s/pinnace/internal/api/vpa"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/sizing"
)

// round is one look at one autoscaler.
type round struct {
	*reconciler
	*memory
	stored     *unstructured.Unstructured
	autoscaler *vpa.Autoscaler
	now        time.Time
	pods       []*corev1.Pod // of the target, finished ones too
	warned     sets.Set[string]
}

func (r *round) subject() corev1.ObjectReference {
	return events.About(sizing.Autoscalers.Resource, r.stored)
}

// warn reports a lasting trouble once, since a flood of events would get the later ones dropped.
func (r *round) warn(reason, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if !r.warnings.Has(message) && !r.warned.Has(message) {
		r.events.Warning(r.subject(), reason, "%s", message)
	}
	r.warned.Insert(message)
}

func (r *round) run(ctx context.Context) (err error) {
	unsupported := r.checkTarget(ctx)
	if unsupported == nil {
		if r.pods, err = r.findPods(ctx); err != nil {
			return err
		}
	}
	if named := r.autoscaler.Spec.Recommenders; len(named) > 0 && named[0].Name != "default" {
		if unsupported != nil { // the status is the other recommender's
			r.warn(vpa.ConfigUnsupported, "%v", unsupported)
		}
		return r.update(ctx)
	}
	if err := r.restore(ctx); err != nil {
		return err
	}
	unmeasured := r.measure(ctx)
	r.checkpoint(ctx)
	if err := r.writeStatus(ctx, r.nextStatus(unsupported, unmeasured)); err != nil {
		return err
	}
	return r.update(ctx)
}

// containers names those of the pods, or with no pods, as between the runs of a CronJob, all that have been measured.
func (r *round) containers() []string {
	names := sets.New[string]()
	for _, pod := range r.pods {
		for _, container := range pod.Spec.Containers {
			names.Insert(container.Name)
		}
	}
	if len(names) == 0 {
		names = sets.KeySet(r.usages)
	}
	return sets.List(names)
}

func (r *round) nextStatus(unsupported, unmeasured error) (status vpa.Status) {
	names := r.containers()
	for _, name := range names {
		if u := r.usages[name]; u != nil && unsupported == nil {
			if recommended := u.recommend(name, len(names), r.autoscaler.Spec.PolicyFor(name), r.now); len(recommended.Target) > 0 {
				status.Recommendation.ContainerRecommendations = append(status.Recommendation.ContainerRecommendations, recommended)
			}
		}
	}
	add := func(conditionType string, value corev1.ConditionStatus, reason, message string) {
		c := vpa.Condition{Type: conditionType, Status: value, Reason: reason, Message: message, LastTransitionTime: r.env.Now()}
		if old := r.autoscaler.Status.Condition(conditionType); old.Status == value && !old.LastTransitionTime.IsZero() {
			c.LastTransitionTime = old.LastTransitionTime
		}
		status.Conditions = append(status.Conditions, c)
	}
	if unsupported != nil {
		add(vpa.ConfigUnsupported, corev1.ConditionTrue, "", unsupported.Error())
	}
	var reason, message string
	if len(r.pods) == 0 {
		reason, message = vpa.NoPodsMatched, "No pods match this VPA object"
		add(vpa.NoPodsMatched, corev1.ConditionTrue, reason, message)
	} else if unmeasured != nil {
		reason, message = "FailedGetMetrics", unmeasured.Error()
	}
	if len(status.Recommendation.ContainerRecommendations) > 0 {
		add(vpa.RecommendationProvided, corev1.ConditionTrue, "", "")
	} else {
		add(vpa.RecommendationProvided, corev1.ConditionFalse, reason, message)
	}
	return status
}

func (r *round) writeStatus(ctx context.Context, status vpa.Status) error {
	if equality.Semantic.DeepEqual(status, r.autoscaler.Status) {
		return nil
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	if err != nil {
		return err
	}
	updated := &unstructured.Unstructured{Object: maps.Clone(r.stored.Object)}
	updated.Object["status"], r.autoscaler.Status = fields, status
	_, err = sizing.Autoscalers.On(r.env.Client).UpdateStatus(ctx, updated)
	return err
}
