package autoscaling

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

const (
	metricsShown = 2
	unknown      = "<unknown>"
)

func minPodsCell(a *autoscaler, _ time.Time) any {
	if a.Spec.MinReplicas == nil {
		return "<unset>"
	}
	return strconv.Itoa(int(*a.Spec.MinReplicas))
}

func targetsCell(a *autoscaler, _ time.Time) any {
	var shown []string
	for i, metric := range a.Spec.Metrics[:min(len(a.Spec.Metrics), metricsShown)] {
		var status autoscalingv2.MetricStatus
		if i < len(a.Status.CurrentMetrics) {
			status = a.Status.CurrentMetrics[i]
		}
		shown = append(shown, progress(metric, status))
	}
	cell := strings.Join(shown, ", ")
	if hidden := len(a.Spec.Metrics) - metricsShown; hidden > 0 {
		cell += fmt.Sprintf(" + %d more...", hidden)
	}
	return kinds.OrNone(cell)
}

// progress prints a metric as "current/target".
func progress(metric autoscalingv2.MetricSpec, status autoscalingv2.MetricStatus) string {
	switch metric.Type {
	case autoscalingv2.ExternalMetricSourceType:
		return valueProgress(ptr.Deref(status.External, autoscalingv2.ExternalMetricStatus{}).Current, metric.External.Target)
	case autoscalingv2.ObjectMetricSourceType:
		return valueProgress(ptr.Deref(status.Object, autoscalingv2.ObjectMetricStatus{}).Current, metric.Object.Target)
	case autoscalingv2.PodsMetricSourceType:
		return quantities(ptr.Deref(status.Pods, autoscalingv2.PodsMetricStatus{}).Current.AverageValue, metric.Pods.Target.AverageValue)
	case autoscalingv2.ResourceMetricSourceType:
		current := ptr.Deref(status.Resource, autoscalingv2.ResourceMetricStatus{}).Current
		return resourceProgress(metric.Resource.Name, current, metric.Resource.Target)
	case autoscalingv2.ContainerResourceMetricSourceType:
		current := ptr.Deref(status.ContainerResource, autoscalingv2.ContainerResourceMetricStatus{}).Current
		return resourceProgress(metric.ContainerResource.Name, current, metric.ContainerResource.Target)
	}
	return "<unknown type>"
}

func valueProgress(current autoscalingv2.MetricValueStatus, target autoscalingv2.MetricTarget) string {
	if target.AverageValue != nil {
		return quantities(current.AverageValue, target.AverageValue) + " (avg)"
	}
	return quantities(current.Value, target.Value)
}

func resourceProgress(name corev1.ResourceName, current autoscalingv2.MetricValueStatus, target autoscalingv2.MetricTarget) string {
	if target.AverageValue != nil {
		return fmt.Sprintf("%s: %s", name, quantities(current.AverageValue, target.AverageValue))
	}
	return fmt.Sprintf("%s: %s/%s", name, percent(current.AverageUtilization), percent(target.AverageUtilization))
}

func quantities(current, target *resource.Quantity) string {
	text := func(q *resource.Quantity) string {
		if q == nil {
			return unknown
		}
		private := q.DeepCopy()
		return private.String()
	}
	return text(current) + "/" + text(target)
}

func percent(value *int32) string {
	if value == nil {
		return unknown
	}
	return fmt.Sprintf("%d%%", *value)
}
