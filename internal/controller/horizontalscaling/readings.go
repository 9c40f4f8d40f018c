package horizontalscaling

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"path"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

const (
	customGroup     = "/apis/custom.metrics.k8s.io"
	externalVersion = "/apis/external.metrics.k8s.io/v1beta1"
)

// valueList is what the lists of the custom metrics API, in both its versions, and of the external one have in common.
type valueList struct {
	Items []struct {
		DescribedObject corev1.ObjectReference `json:"describedObject"`
		Value           resource.Quantity      `json:"value"`
	} `json:"items"`
}

// thousandths saturates far enough below the largest integer to survive rounding.
func thousandths(values ...resource.Quantity) int64 {
	const most = math.MaxInt64 / 2000
	var total resource.Quantity
	for _, value := range values {
		total.Add(value)
	}
	if approximate := total.AsApproximateFloat64(); math.Abs(approximate) > most {
		return int64(math.Copysign(most, approximate)) * 1000
	}
	return total.MilliValue()
}

// readResource gives the usage of each pod, or of one container of each if it is named.
func (r *round) readResource(ctx context.Context, name corev1.ResourceName, container string) (map[string]reading, error) {
	pods, err := r.env.Metrics.Pods(ctx, r.hpa.Namespace, r.selector)
	if err := checkAnswer("resource", len(pods), err); err != nil {
		return nil, err
	}
	readings := make(map[string]reading, len(pods))
	for _, pod := range pods {
		containers := pod.Containers
		if container != "" {
			i := slices.IndexFunc(containers, func(c metricsv1beta1.ContainerMetrics) bool { return c.Name == container })
			if i < 0 {
				return nil, fmt.Errorf("failed to get container metrics: container %s not present in metrics for pod %s/%s", container, pod.Namespace, pod.Name)
			}
			containers = containers[i : i+1]
		}
		var used []resource.Quantity
		for _, c := range containers {
			if value, measured := c.Usage[name]; measured {
				used = append(used, value)
			}
		}
		if len(used) > 0 && len(used) == len(containers) {
			readings[pod.Name] = reading{value: thousandths(used...), at: pod.Timestamp.Time, window: pod.Window.Duration}
		}
	}
	return readings, nil
}

func (r *round) readPods(ctx context.Context, metric autoscalingv2.MetricIdentifier) (map[string]reading, error) {
	list, err := r.readCustom(ctx, "pods/*", metric, url.Values{"labelSelector": {r.selector.String()}})
	readings := make(map[string]reading, len(list.Items))
	for _, item := range list.Items {
		readings[item.DescribedObject.Name] = reading{value: thousandths(item.Value)}
	}
	return readings, checkAnswer("custom", len(list.Items), err)
}

func (r *round) readObject(ctx context.Context, metric autoscalingv2.MetricIdentifier, object autoscalingv2.CrossVersionObjectReference) (int64, error) {
	described, err := r.resourceOf(object)
	if err != nil {
		kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()
		return 0, unfetched("custom", fmt.Errorf("unable to map kind %s to resource: %w", kind, err))
	}
	route := path.Join(described.GroupResource().String(), object.Name)
	if described == client.Namespaces.Resource { // only the autoscaler's own, whatever the name
		route = "metrics"
	}
	list, err := r.readCustom(ctx, route, metric, url.Values{})
	if err == nil && len(list.Items) != 1 {
		err = fmt.Errorf("the custom metrics API server returned %d results when we asked for exactly one", len(list.Items))
	}
	if err != nil {
		return 0, unfetched("custom", err)
	}
	return thousandths(list.Items[0].Value), nil
}

// readCustom asks the version of the API that its server prefers.
func (r *round) readCustom(ctx context.Context, objects string, metric autoscalingv2.MetricIdentifier, query url.Values) (list valueList, err error) {
	if err := addSelector(query, "metricLabelSelector", metric.Selector); err != nil {
		return list, err
	}
	var group metav1.APIGroup
	if err = r.env.Metrics.Get(ctx, customGroup, nil, &group); apierrors.IsNotFound(err) {
		err = errors.New("no custom metrics API (custom.metrics.k8s.io) registered")
	} else if err == nil {
		err = r.env.Metrics.Get(ctx, path.Join(customGroup, group.PreferredVersion.Version, "namespaces", r.hpa.Namespace, objects, metric.Name), query, &list)
	}
	return list, err
}

// readExternal adds up the series that the metric's selector finds.
func (r *round) readExternal(ctx context.Context, metric autoscalingv2.MetricIdentifier) (int64, error) {
	query := url.Values{}
	if err := addSelector(query, "labelSelector", metric.Selector); err != nil {
		return 0, err
	}
	var list valueList
	err := r.env.Metrics.Get(ctx, path.Join(externalVersion, "namespaces", r.hpa.Namespace, metric.Name), query, &list)
	values := make([]resource.Quantity, len(list.Items))
	for i, item := range list.Items {
		values[i] = item.Value
	}
	return thousandths(values...), checkAnswer("external", len(list.Items), err)
}

func addSelector(query url.Values, parameter string, selector *metav1.LabelSelector) error {
	converted, err := metav1.LabelSelectorAsSelector(selector)
	if err == nil && converted.String() != "" {
		query.Set(parameter, converted.String())
	}
	return err
}

func unfetched(api string, cause error) error {
	return fmt.Errorf("unable to fetch metrics from %s metrics API: %w", api, cause)
}

func checkAnswer(api string, items int, err error) error {
	if err != nil {
		return unfetched(api, err)
	}
	if items == 0 {
		return fmt.Errorf("no metrics returned from %s metrics API", api)
	}
	return nil
}
