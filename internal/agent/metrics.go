package agent

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func (n *node) serveMetrics(response http.ResponseWriter, request *http.Request) {
	pods, exited, err := n.runningPods(request.Context())
	if err != nil {
		refuseRequest(response, http.StatusInternalServerError, err)
		return
	}
	running := 0
	for _, pod := range pods {
		running += len(pod.Spec.Containers)
	}
	registry := prometheus.NewRegistry()
	gauge := func(name, help string, value int, labels prometheus.Labels) {
		options := prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}
		registry.MustRegister(prometheus.NewGaugeFunc(options, func() float64 { return float64(value) }))
	}
	info := n.agent.Release.Info()
	gauge("kubernetes_build_info", "1, with the version as labels.", 1, prometheus.Labels{
		"major": info.Major, "minor": info.Minor, "git_version": info.GitVersion, "go_version": info.GoVersion, "platform": info.Platform,
	})
	gauge("kubelet_node_name", "1, with the node's name as a label.", 1, prometheus.Labels{"node": n.name})
	gauge("kubelet_running_pods", "Pods that have a sandbox.", len(pods), nil)
	for state, count := range map[string]int{"running": running, "exited": exited} {
		gauge("kubelet_running_containers", "Containers of those pods.", count, prometheus.Labels{"container_state": state})
	}
	if !n.instant {
		registry.MustRegister(n.observer, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, request)
}

// runningPods describes the pods as the runtime has them, each with its running containers. It counts the others.
func (n *node) runningPods(ctx context.Context) (pods []corev1.Pod, exited int, err error) {
	sandboxes, err := n.runtime.ListSandboxes(ctx)
	for _, sandbox := range sandboxes {
		containers, err := n.runtime.ListContainers(ctx, sandbox.ID)
		if !sandbox.Ready || err != nil { // it may have been removed meanwhile
			continue
		}
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: sandbox.Name, UID: types.UID(sandbox.UID)}}
		for _, c := range containers {
			if c.Running {
				pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: c.Name, Image: c.Image})
			} else {
				exited++
			}
		}
		pods = append(pods, pod)
	}
	return pods, exited, err
}
