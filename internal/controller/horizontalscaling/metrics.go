package horizontalscaling

import (
	"context"
	"errors"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// proposal is what one metric asks for.
type proposal struct {
	replicas int32
	metric   string // as messages name it
	status   autoscalingv2.MetricStatus
}

type metricFailure struct {
	reason string
	cause  error
	steps  string // that lead to the cause, as Kubernetes' summary of all metrics gives them
}

func (r *round) evaluate(ctx context.Context, spec autoscalingv2.MetricSpec) (proposal, *metricFailure) {
	var p proposal
	var name, step string
	var err error
	switch spec.Type {
	case autoscalingv2.ResourceMetricSourceType:
		source := spec.Resource
		status := &autoscalingv2.ResourceMetricStatus{Name: source.Name}
		p, err = r.ofResource(ctx, source.Name, "", source.Target, &status.Current)
		p.status.Resource, name = status, fmt.Sprint(source.Name, " resource")
	case autoscalingv2.ContainerResourceMetricSourceType:
		source := spec.ContainerResource
		status := &autoscalingv2.ContainerResourceMetricStatus{Name: source.Name, Container: source.Container}
		p, err = r.ofResource(ctx, source.Name, source.Container, source.Target, &status.Current)
		p.status.ContainerResource, name = status, source.Container+" container"
	case autoscalingv2.PodsMetricSourceType:
		p, err = r.ofPods(ctx, spec.Pods)
		name = "pods"
	case autoscalingv2.ObjectMetricSourceType:
		p, err = r.ofObject(ctx, spec.Object)
		if name = "object"; spec.Object.Target.Type == autoscalingv2.AverageValueMetricType {
			step = fmt.Sprintf("failed to get %s object metric: ", spec.Object.Metric.Name)
		}
	case autoscalingv2.ExternalMetricSourceType:
		p, err = r.ofExternal(ctx, spec.External)
		name, step = spec.External.Metric.Name+" external", fmt.Sprintf("failed to get external metric %s: ", spec.External.Metric.Name)
		if spec.External.Target.AverageValue != nil {
			step = fmt.Sprintf("failed to get %s metric: ", name)
		}
	}
	if err != nil {
		return p, &metricFailure{reason: fmt.Sprintf("FailedGet%sMetric", spec.Type), cause: err, steps: fmt.Sprintf("failed to get %s metric value: %s", name, step)}
	}
	p.status.Type = spec.Type
	return p, nil
}

func quantity(thousandths int64) *resource.Quantity {
	return resource.NewMilliQuantity(thousandths, resource.DecimalSI)
}

func (r *round) ofResource(ctx context.Context, name corev1.ResourceName, container string, target autoscalingv2.MetricTarget, current *autoscalingv2.MetricValueStatus) (p proposal, err error) {
	var average int64
	aim := "usage"
	readings, err := r.readResource(ctx, name, container)
	if err != nil {
		err = fmt.Errorf("unable to get metrics for resource %s: %w", name, err)
	}
	if target.AverageValue != nil {
		if p.metric = fmt.Sprint(name, " resource"); err == nil {
			p.replicas, average, err = r.fleet.byAverage(readings, name, target.AverageValue.MilliValue())
		}
	} else {
		aim, current.AverageUtilization = "utilization", new(int32)
		if p.metric = fmt.Sprint(name, " resource utilization (percentage of request)"); container != "" {
			p.metric = fmt.Sprint(name, " container resource utilization (percentage of request)")
		}
		if err == nil {
			p.replicas, *current.AverageUtilization, average, err = r.fleet.byUtilization(readings, name, container, *target.AverageUtilization)
		}
	}
	if err != nil {
		return p, fmt.Errorf("failed to get %s %s: %w", name, aim, err)
	}
	current.AverageValue = quantity(average)
	return p, nil
}

func (r *round) ofPods(ctx context.Context, source *autoscalingv2.PodsMetricSource) (proposal, error) {
	readings, err := r.readPods(ctx, source.Metric)
	if err != nil {
		return proposal{}, fmt.Errorf("unable to get metric %s: %w", source.Metric.Name, err)
	}
	replicas, average, err := r.fleet.byAverage(readings, "", source.Target.AverageValue.MilliValue())
	status := &autoscalingv2.PodsMetricStatus{Metric: source.Metric, Current: autoscalingv2.MetricValueStatus{AverageValue: quantity(average)}}
	return proposal{replicas, "pods metric " + source.Metric.Name, autoscalingv2.MetricStatus{Pods: status}}, err
}

func (r *round) ofObject(ctx context.Context, source *autoscalingv2.ObjectMetricSource) (p proposal, err error) {
	object, name := source.DescribedObject, source.Metric.Name
	target := source.Target
	switch {
	case target.Type == autoscalingv2.ValueMetricType && target.Value != nil:
		target.AverageValue, p.metric = nil, fmt.Sprintf("%s metric %s", object.Kind, name)
	case target.Type == autoscalingv2.AverageValueMetricType && target.AverageValue != nil:
		p.metric = externalName(source.Metric)
	default:
		return p, errors.New("invalid object metric source: neither a value target nor an average value target was set")
	}
	value, err := r.readObject(ctx, source.Metric, object)
	if err != nil {
		return p, fmt.Errorf("unable to get metric %s: %s on %s %s/%w", name, object.Kind, r.hpa.Namespace, object.Name, err)
	}
	p.status.Object = &autoscalingv2.ObjectMetricStatus{Metric: source.Metric}
	if target.AverageValue == nil { // Kubernetes names the object only then
		p.status.Object.DescribedObject = object
	}
	p.replicas, p.status.Object.Current, err = r.aimAt(target, value)
	return p, err
}

func (r *round) ofExternal(ctx context.Context, source *autoscalingv2.ExternalMetricSource) (p proposal, err error) {
	value, err := r.readExternal(ctx, source.Metric)
	if err != nil {
		return p, fmt.Errorf("unable to get external metric %s/%s/%+v: %w", r.hpa.Namespace, source.Metric.Name, source.Metric.Selector, err)
	}
	p.metric, p.status.External = externalName(source.Metric), &autoscalingv2.ExternalMetricStatus{Metric: source.Metric}
	p.replicas, p.status.External.Current, err = r.aimAt(source.Target, value)
	return p, err
}

func externalName(metric autoscalingv2.MetricIdentifier) string {
	return fmt.Sprintf("external metric %s(%+v)", metric.Name, metric.Selector)
}

// aimAt handles a metric that has one value for all pods.
func (r *round) aimAt(target autoscalingv2.MetricTarget, value int64) (int32, autoscalingv2.MetricValueStatus, error) {
	if target.AverageValue != nil {
		replicas, share := r.fleet.byShare(value, target.AverageValue.MilliValue(), r.scale.Status.Replicas)
		return replicas, autoscalingv2.MetricValueStatus{AverageValue: quantity(share)}, nil
	}
	replicas, err := r.fleet.byTotal(value, target.Value.MilliValue())
	return replicas, autoscalingv2.MetricValueStatus{Value: quantity(value)}, err
}
