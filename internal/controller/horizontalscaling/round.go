package horizontalscaling

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/events"
)

// round is one look at one autoscaler. It gathers the next status.
type round struct {
	*reconciler
	hpa    *autoscaler
	status autoscalingv2.HorizontalPodAutoscalerStatus
	now    time.Time

	target   client.Resource
	scale    *autoscalingv1.Scale
	selector labels.Selector
	fleet    fleet
}

func (r *round) set(c condition) { setCondition(&r.status, c, r.env.Now()) }

func (r *round) subject() corev1.ObjectReference {
	return events.About(client.HorizontalPodAutoscalers.Resource, r.hpa)
}

func (r *round) warn(reason string, err error) { r.events.Warning(r.subject(), reason, "%v", err) }

func (r *round) run(ctx context.Context) error {
	if err := r.readScale(ctx); err != nil {
		r.claims.drop(r.hpa)
		r.warn("FailedGetScale", err)
		r.set(able(false, "FailedGetScale", "the HPA controller was unable to get the target's current scale: %v", err))
		return nil
	}
	r.set(gotScale)
	current := r.scale.Spec.Replicas
	r.histories.Of(r.hpa).begin(current, r.now)
	r.status.CurrentReplicas, r.status.CurrentMetrics = current, nil
	desired, reason, err := r.decide(ctx, current)
	switch {
	case err != nil:
		r.warn("FailedComputeMetricsReplicas", err)
	case desired == current:
		r.status.DesiredReplicas = current
	default:
		return r.rescale(ctx, desired, reason)
	}
	return nil
}

// resourceOf finds a reference's resource by group and kind, whatever its version.
func (r *round) resourceOf(ref autoscalingv2.CrossVersionObjectReference) (client.Resource, error) {
	version, err := schema.ParseGroupVersion(ref.APIVersion)
	if err != nil {
		return client.Resource{}, err
	}
	resource, known := r.resources.OfOwner(metav1.OwnerReference{APIVersion: ref.APIVersion, Kind: ref.Kind})
	if !known {
		return resource, &apimeta.NoKindMatchError{GroupKind: version.WithKind(ref.Kind).GroupKind()}
	}
	return resource, nil
}

func (r *round) readScale(ctx context.Context) (err error) {
	ref := r.hpa.Spec.ScaleTargetRef
	if r.target, err = r.resourceOf(ref); err != nil {
		return err
	}
	// Whoever may write an autoscaler in one namespace must not come to scale what belongs to the whole cluster.
	if !r.target.Namespaced {
		return fmt.Errorf("%s is not namespaced", r.target.GroupResource())
	}
	r.scale, err = r.env.Client.GetScale(ctx, r.target, r.hpa.Namespace, ref.Name)
	if apierrors.IsNotFound(err) {
		if !strings.HasSuffix(err.Error(), " not found") { // the kind has no scale
			return errors.New("the server could not find the requested resource")
		}
		return apierrors.NewNotFound(schema.GroupResource{Group: r.target.Group, Resource: r.target.Resource + "/scale"}, ref.Name)
	}
	return err
}

func (r *round) decide(ctx context.Context, current int32) (desired int32, reason string, err error) {
	switch spec := r.hpa.Spec; {
	case current == 0 && *spec.MinReplicas != 0:
		r.set(scalingDisabled)
		return 0, "", nil
	case current > spec.MaxReplicas:
		return spec.MaxReplicas, "Current number of replicas above Spec.MaxReplicas", nil
	case current < *spec.MinReplicas:
		return *spec.MinReplicas, "Current number of replicas below Spec.MinReplicas", nil
	}
	if err := r.findPods(ctx); err != nil {
		return 0, "", err
	}
	best, err := r.highestProposal(ctx)
	if err != nil {
		return 0, "", err
	}
	if best.replicas > current {
		reason = best.metric + " above target"
	} else if best.replicas < current {
		reason = "All metrics below target"
	}
	desired, stability, limit := r.histories.Of(r.hpa).pace(&r.hpa.Spec, current, best.replicas, r.downWindow, r.now)
	r.set(stability)
	r.set(limit)
	return desired, reason, nil
}

// findPods refuses pods that another autoscaler counts too, since the two would fight.
func (r *round) findPods(ctx context.Context) (err error) {
	refuse := func(reason string, err error) error {
		r.warn(reason, err)
		r.set(active(false, reason, "%v", err))
		return err
	}
	if r.scale.Status.Selector == "" {
		err := errors.New("selector is required")
		r.warn("SelectorRequired", err)
		r.set(active(false, "InvalidSelector", "the HPA target's scale is missing a selector"))
		return err
	}
	if r.selector, err = labels.Parse(r.scale.Status.Selector); err != nil {
		return refuse("InvalidSelector", fmt.Errorf("couldn't convert selector into a corresponding internal selector object: %w", err))
	}
	r.claims.put(r.hpa, r.selector)
	pods, podsErr := client.Pods.On(r.env.Client).List(ctx, r.hpa.Namespace)
	autoscalers, err := client.HorizontalPodAutoscalers.On(r.env.Client).List(ctx, r.hpa.Namespace)
	if err := errors.Join(podsErr, err); err != nil {
		return err
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !r.selector.Matches(labels.Set(pod.Labels)) })
	if rivals := r.claims.on(pods, autoscalers); len(rivals) > 1 {
		return refuse("AmbiguousSelector", fmt.Errorf("pods by selector %v are controlled by multiple HPAs: %v", r.selector, rivals))
	}
	r.fleet = fleet{settings: r.settings, pods: pods, replicas: r.scale.Spec.Replicas, now: r.now}
	return nil
}

// highestProposal lets the metrics that work scale up while others fail, but not down.
func (r *round) highestProposal(ctx context.Context) (best proposal, err error) {
	metrics := r.hpa.Spec.Metrics
	r.status.CurrentMetrics = make([]autoscalingv2.MetricStatus, len(metrics))
	var failures []*metricFailure
	for i, metric := range metrics {
		p, failure := r.evaluate(ctx, metric)
		if failure != nil {
			r.warn(failure.reason, failure.cause)
			failures = append(failures, failure)
			continue
		}
		if r.status.CurrentMetrics[i] = p.status; best.replicas == 0 || p.replicas > best.replicas {
			best = p
		}
	}
	if len(failures) == len(metrics) || len(failures) > 0 && best.replicas < r.fleet.replicas {
		first := failures[0]
		r.set(active(false, first.reason, "the HPA was unable to compute the replica count: %v", first.cause))
		return best, fmt.Errorf("invalid metrics (%d invalid out of %d), first error is: %s%w", len(failures), len(metrics), first.steps, first.cause)
	}
	r.set(active(true, "ValidMetricFound", "the HPA was able to successfully calculate a replica count from %s", best.metric))
	return best, nil
}

// rescale returns a conflict, so that the round is decided again on what the target has become.
func (r *round) rescale(ctx context.Context, desired int32, reason string) error {
	scale := *r.scale
	scale.Spec.Replicas = desired
	scale.TypeMeta = metav1.TypeMeta{APIVersion: autoscalingv1.SchemeGroupVersion.String(), Kind: "Scale"}
	if _, err := r.env.Client.Update(ctx, r.target, "scale", &scale); apierrors.IsConflict(err) {
		return err
	} else if err != nil {
		r.events.Warning(r.subject(), "FailedRescale", "New size: %d; reason: %s; error: %v", desired, reason, err)
		r.set(able(false, "FailedUpdateScale", "the HPA controller was unable to update the target scale: %v", err))
		return nil
	}
	r.set(able(true, "SucceededRescale", "the HPA controller was able to update the target scale to %d", desired))
	r.events.Normal(r.subject(), "SuccessfulRescale", "New size: %d; reason: %s", desired, reason)
	r.histories.Of(r.hpa).recordChange(desired-r.scale.Spec.Replicas, r.now)
	r.status.DesiredReplicas, r.status.LastScaleTime = desired, new(r.env.Now())
	return nil
}
