package resourcemetrics

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/warning"
	statsapi "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/pinnace-k8s/pinnace/internal/agent/stats"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/loopback"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

const (
	nodesAtOnce = 64
	nodeTimeout = 10 * time.Second
	// kubeletWindow is how often a kubelet, which does not say so, takes the readings that its rates come from.
	kubeletWindow = 10 * time.Second
)

// Source is where metrics come from.
type Source struct {
	Client client.Interface
	// AgentOf leads to the routes of a node, be it in this process or on another machine.
	AgentOf func(ctx context.Context, node string) (http.Handler, error)
}

// report is what one node has measured. It is zero for a node that did not answer.
type report struct {
	node   statsapi.NodeStats
	pods   map[string][]statsapi.ContainerStats // by UID
	window metav1.Duration
}

// gather asks each of the subjects' nodes once, and warns the client of those that fail.
func (s Source) gather(ctx context.Context, subjects []object.Object, nodeOf func(object.Object) string) map[string]report {
	var (
		mu       sync.Mutex
		requests errgroup.Group
	)
	reports, asked := map[string]report{}, map[string]bool{}
	requests.SetLimit(nodesAtOnce)
	for _, subject := range subjects {
		node := nodeOf(subject)
		if asked[node] || !s.heardFrom(ctx, node) {
			continue
		}
		asked[node] = true
		requests.Go(func() error {
			r, err := s.ask(ctx, node)
			if err != nil {
				return fmt.Errorf("node %s: %w", node, err)
			}
			mu.Lock()
			defer mu.Unlock()
			reports[node] = r
			return nil
		})
	}
	if err := requests.Wait(); err != nil {
		warning.AddWarning(ctx, "", fmt.Sprintf("no metrics from %d of %d nodes; %v", len(asked)-len(reports), len(asked), err))
	}
	return reports
}

// heardFrom spares each request the wait for nodes that are known to be gone, or that never had an agent.
func (s Source) heardFrom(ctx context.Context, name string) bool {
	node, err := client.Nodes.On(s.Client).Get(ctx, "", name)
	return err == nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionUnknown
	})
}

func (s Source) ask(ctx context.Context, node string) (report, error) {
	ctx, cancel := context.WithTimeout(ctx, nodeTimeout)
	defer cancel()
	agent, err := s.AgentOf(ctx, node)
	if err != nil {
		return report{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "/stats/summary?only_cpu_and_memory=true", nil)
	if err != nil {
		return report{}, err
	}
	response, err := loopback.Transport{Handler: agent}.RoundTrip(request)
	if err != nil {
		return report{}, err
	}
	defer response.Body.Close()
	return decode(response)
}

func decode(response *http.Response) (report, error) {
	if response.StatusCode != http.StatusOK {
		const enough = 200
		text, _ := io.ReadAll(io.LimitReader(response.Body, enough)) // It is in memory.
		return report{}, fmt.Errorf("status %d: %q", response.StatusCode, text)
	}
	var summary statsapi.Summary
	if err := json.NewDecoder(response.Body).Decode(&summary); err != nil {
		return report{}, err
	}
	r := report{node: summary.Node, pods: map[string][]statsapi.ContainerStats{}, window: metav1.Duration{Duration: kubeletWindow}}
	if window, err := time.ParseDuration(response.Header.Get(stats.WindowHeader)); err == nil {
		r.window.Duration = window
	}
	for _, pod := range summary.Pods {
		r.pods[pod.PodRef.UID] = pod.Containers
	}
	return r, nil
}
