// Package resourcemetrics serves metrics.k8s.io, as metrics-server would. It asks the nodes when it is asked itself.
package resourcemetrics

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	statsapi "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	metricsapi "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/pinnace-k8s/pinnace/internal/apiserver"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

// Kinds returns NodeMetrics and PodMetrics.
func (s Source) Kinds() []apiserver.Computed {
	nodes := define("NodeMetrics", client.Nodes.Resource, func(m *metricsapi.NodeMetrics) ([]corev1.ResourceList, metav1.Duration) {
		return []corev1.ResourceList{m.Usage}, m.Window
	})
	pods := define("PodMetrics", client.Pods.Resource, func(m *metricsapi.PodMetrics) (parts []corev1.ResourceList, window metav1.Duration) {
		for _, c := range m.Containers {
			parts = append(parts, c.Usage)
		}
		return parts, m.Window
	})
	nodes.Compute, pods.Compute = s.nodeMetrics, s.podMetrics
	return []apiserver.Computed{nodes, pods}
}

func define[T object.Object](name string, subjects client.Resource, read func(T) ([]corev1.ResourceList, metav1.Duration)) apiserver.Computed {
	total := func(name corev1.ResourceName) kinds.Column[T] {
		return kinds.Column[T]{Name: string(name), Format: "quantity", Cell: func(obj T, _ time.Time) any {
			var sum resource.Quantity
			parts, _ := read(obj)
			for _, part := range parts {
				sum.Add(part[name])
			}
			return sum.String()
		}}
	}
	window := kinds.Column[T]{Name: "Window", Format: "duration", Cell: func(obj T, _ time.Time) any {
		_, window := read(obj)
		return window.Duration.String()
	}}
	return apiserver.Computed{Subjects: subjects.GroupVersionResource, Kind: kinds.Define(kinds.Spec[T]{
		Info: kinds.Info{
			GroupVersion: metricsapi.SchemeGroupVersion, Name: name, Resource: subjects.Resource, Namespaced: subjects.Namespaced, Transient: true,
		},
		Rules:   kinds.Rules[T]{Verbs: []string{"get", "list"}},
		Columns: []kinds.Column[T]{kinds.NameColumn[T](), total(corev1.ResourceCPU), total(corev1.ResourceMemory), window},
	})}
}

func (s Source) nodeMetrics(ctx context.Context, nodes []object.Object) (found []object.Object) {
	reports := s.gather(ctx, nodes, object.Object.GetName)
	for _, node := range nodes {
		r := reports[node.GetName()]
		if usage := usageOf(r.node.CPU, r.node.Memory); usage != nil {
			found = append(found, &metricsapi.NodeMetrics{ObjectMeta: metaOf(node), Timestamp: r.node.CPU.Time, Window: r.window, Usage: usage})
		}
	}
	return found
}

func (s Source) podMetrics(ctx context.Context, pods []object.Object) (found []object.Object) {
	nodeOf := func(pod object.Object) string { return pod.(*corev1.Pod).Spec.NodeName }
	reports := s.gather(ctx, pods, nodeOf)
	for _, pod := range pods {
		if metrics := reports[nodeOf(pod)].metricsOf(pod); metrics != nil {
			found = append(found, metrics)
		}
	}
	return found
}

// metricsOf returns nil unless all of the pod's running containers were measured, as a part would pass for the whole.
func (r report) metricsOf(pod object.Object) *metricsapi.PodMetrics {
	uid := string(pod.GetUID())
	if static := pod.GetAnnotations()[corev1.MirrorPodAnnotationKey]; static != "" && r.pods[uid] == nil {
		uid = static
	}
	if len(r.pods[uid]) == 0 {
		return nil
	}
	metrics := &metricsapi.PodMetrics{ObjectMeta: metaOf(pod), Window: r.window}
	for _, c := range r.pods[uid] {
		usage := usageOf(c.CPU, c.Memory)
		if usage == nil {
			return nil
		}
		metrics.Timestamp = c.CPU.Time
		metrics.Containers = append(metrics.Containers, metricsapi.ContainerMetrics{Name: c.Name, Usage: usage})
	}
	return metrics
}

func metaOf(subject object.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: subject.GetNamespace(), Name: subject.GetName(), Labels: subject.GetLabels(), CreationTimestamp: metav1.Now()}
}

func usageOf(cpu *statsapi.CPUStats, memory *statsapi.MemoryStats) corev1.ResourceList {
	if cpu == nil || cpu.UsageNanoCores == nil || memory == nil || memory.WorkingSetBytes == nil {
		return nil
	}
	return corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewScaledQuantity(int64(*cpu.UsageNanoCores), resource.Nano),
		corev1.ResourceMemory: *resource.NewQuantity(int64(*memory.WorkingSetBytes), resource.BinarySI),
	}
}
