package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/stats"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// A Gauge is a Machine with memory and disks of its own to measure, and so one that can run short. Its methods may be
// called at any time.
type Gauge interface {
	// Measure is cheap. It leaves the name to the caller.
	Measure(ctx context.Context) stats.Node
	// MeasureFiles takes longer the more files the pod has.
	MeasureFiles(ctx context.Context, pod *corev1.Pod) stats.Files
}

func (n *node) addUsageRoutes(mux *http.ServeMux) {
	mux.HandleFunc("/stats/summary", n.serveSummary)
	mux.HandleFunc("GET /metrics/resource", n.serveSeries(false, (*stats.Sample).ResourceMetrics))
	mux.HandleFunc("GET /metrics/cadvisor", n.serveSeries(true, (*stats.Sample).CadvisorMetrics))
}

func (n *node) serveSummary(response http.ResponseWriter, request *http.Request) {
	brief, _ := strconv.ParseBool(request.URL.Query().Get("only_cpu_and_memory"))
	take := func() (*stats.Sample, error) { return n.sample(request.Context(), !brief) }
	var sample *stats.Sample
	var err error
	if n.instant {
		sample, err = take()
	} else {
		sample, err = n.rates.Sample(request.Context(), take)
	}
	if err != nil {
		refuseRequest(response, http.StatusInternalServerError, fmt.Errorf("cannot measure the node: %w", err))
		return
	}
	response.Header().Set(stats.WindowHeader, sample.Window.String())
	sendJSON(response, sample.Summary())
}

func (n *node) serveSeries(withDisk bool, page func(*stats.Sample) http.Handler) http.HandlerFunc {
	return func(response http.ResponseWriter, request *http.Request) {
		sample, err := n.sample(request.Context(), withDisk)
		if err != nil {
			refuseRequest(response, http.StatusInternalServerError, fmt.Errorf("cannot measure the node: %w", err))
			return
		}
		page(sample).ServeHTTP(response, request)
	}
}

// sample measures the node and all of its pods.
func (n *node) sample(ctx context.Context, withDisk bool) (sample *stats.Sample, err error) {
	sample = &stats.Sample{WithDisk: withDisk}
	if sample.Pods, err = n.measurePods(ctx, withDisk, func(*corev1.Pod) bool { return true }); err != nil {
		return nil, err
	}
	if gauge, ok := n.machine.(Gauge); ok {
		sample.Node = gauge.Measure(ctx)
	} else { // The machine uses what its pods do.
		capacity := n.machine.Describe(ctx, nil).Capacity
		sample.Node.At, sample.Node.CPUs, sample.Node.MemoryCapacity = n.agent.Clock.Now(), uint64(capacity.Cpu().Value()), uint64(capacity.Memory().Value())
		sample.Node.Usage = sample.PodsTotal()
	}
	if sample.Node.Name = n.name; !withDisk {
		return sample, nil
	}
	images, err := n.runtime.ListImages(ctx)
	for _, image := range images {
		sample.Node.ImageBytes += uint64(image.SizeBytes)
	}
	return sample, err
}

// measurePods measures the chosen pods that have a ready sandbox, in order of namespace and name.
func (n *node) measurePods(ctx context.Context, withDisk bool, chosen func(*corev1.Pod) bool) ([]stats.Pod, error) {
	sandboxes, err := n.runtime.ListSandboxes(ctx)
	if err != nil {
		return nil, err
	}
	var pods []stats.Pod
	for _, sandbox := range sandboxes {
		object := n.podIn(ctx, sandbox)
		if !sandbox.Ready || object == nil || !chosen(object) {
			continue
		}
		pod, err := n.measurePod(ctx, object, sandbox, withDisk)
		if err == nil {
			pods = append(pods, pod)
		} else if !errors.Is(err, runtime.ErrNotFound) { // That one has stopped meanwhile.
			return nil, err
		}
	}
	slices.SortFunc(pods, func(a, b stats.Pod) int {
		return cmp.Or(cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.Name, b.Object.Name))
	})
	return pods, nil
}

// podIn returns the pod that a sandbox is for, or nil if that is gone.
func (n *node) podIn(ctx context.Context, sandbox runtime.Sandbox) *corev1.Pod {
	pod, err := client.Pods.On(n.client).Get(ctx, sandbox.Namespace, sandbox.Name)
	if err != nil || string(pod.UID) != sandbox.UID {
		return nil
	}
	return pod
}

func (n *node) measurePod(ctx context.Context, object *corev1.Pod, sandbox runtime.Sandbox, withDisk bool) (stats.Pod, error) {
	measured, err := n.runtime.SandboxStats(ctx, sandbox.ID, withDisk)
	if err != nil {
		return stats.Pod{}, err
	}
	states, err := n.runtime.ListContainers(ctx, sandbox.ID)
	pod := stats.Pod{Usage: measured.Usage, Object: object, Sandbox: sandbox, Limits: PodLimits(object), Interfaces: measured.Interfaces}
	for _, state := range states {
		i := slices.IndexFunc(measured.Containers, func(c runtime.ContainerStats) bool { return c.ID == state.ID })
		if m, known := lifecycle.Find(object, state.Name); known && state.Running && i >= 0 {
			pod.Containers = append(pod.Containers, stats.Container{ContainerStats: measured.Containers[i], State: state, Role: m.Role})
		}
	}
	if gauge, ok := n.machine.(Gauge); ok && withDisk {
		pod.Files = gauge.MeasureFiles(ctx, object)
	}
	return pod, err
}
