package workloads

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	goruntime "runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// faultyMachine is a simulated one that the agent takes for real, and whose runtime can be made to fail.
type faultyMachine struct {
	agent.Machine
	runtime *faultyRuntime
}

func (m faultyMachine) Runtime() runtime.Runtime { return m.runtime }

func (m faultyMachine) Describe(ctx context.Context, node *corev1.Node) agent.Description {
	described := m.Machine.Describe(ctx, node)
	described.Instant = false
	return described
}

type faultyRuntime struct {
	runtime.Runtime
	down atomic.Bool
}

var errRuntimeDown = errors.New("the runtime is not answering")

func (r *faultyRuntime) StartContainer(ctx context.Context, sandboxID string, config runtime.ContainerConfig) (runtime.Container, error) {
	if r.down.Load() {
		return runtime.Container{}, errRuntimeDown
	}
	return r.Runtime.StartContainer(ctx, sandboxID, config)
}

func (r *faultyRuntime) ListSandboxes(ctx context.Context) ([]runtime.Sandbox, error) {
	if r.down.Load() {
		return nil, errRuntimeDown
	}
	return r.Runtime.ListSandboxes(ctx)
}

// outsideAgent runs sim-0 beside a cluster, as a joined machine would.
type outsideAgent struct {
	simNode
	agent   *agent.Agent
	queues  *queue.Group
	runtime *faultyRuntime
}

func startOutsideAgent(t *testing.T, c *clustertest.Cluster, through client.Interface) outsideAgent {
	clock, log := clocktesting.NewFakeClock(time.Now().Truncate(time.Second)), slog.New(slog.DiscardHandler)
	a := outsideAgent{simNode: simNode{c, t, clock, client.Pods.On(c.Client())}, queues: queue.NewGroup(t.Context(), clock, log)}
	t.Cleanup(func() { <-a.queues.Idle() })
	machines, err := simulated.Machines(1, simulated.Shape{}, through, a.queues, clock)
	a.done(nil, err)
	a.runtime = &faultyRuntime{Runtime: machines[0].Runtime()}
	a.agent, err = agent.Start(t.Context(), agent.Config{
		Client: through, Queues: a.queues, Clock: clock, Log: log, Release: c.Release(), Machines: []agent.Machine{faultyMachine{machines[0], a.runtime}},
	})
	a.done(nil, err)
	return a
}

func (a outsideAgent) page(path string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	a.agent.Handler("sim-0").ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
	return answer
}

func TestAnInitContainerIsTriedAgainAfterARuntimeFault(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{})
	a := startOutsideAgent(t, c, c.Client())
	a.runtime.down.Store(true)
	a.run("web", "", "initContainers: [{name: init, image: i}]")
	<-a.queues.Idle()
	a.expect("web", "Pending PodInitializing")
	a.expectEvent("Failed", errRuntimeDown.Error())
	if code, err := a.page("/healthz").Code, a.agent.Check(t.Context()); code != http.StatusInternalServerError || !errors.Is(err, errRuntimeDown) {
		t.Errorf("with the runtime down, /healthz gives %d and the check %v", code, err)
	}

	a.runtime.down.Store(false)
	a.clock.Step(10 * time.Second)
	a.expect("web", "Running ready")
	if page := a.page("/metrics").Body.String(); !strings.Contains(page, `kubelet_runtime_operations_errors_total{operation_type="start_container"}`) {
		t.Errorf("the failure is not counted:\n%s", page)
	}
}

// mayNotCreateNodes is a node's client where only an administrator creates Nodes.
type mayNotCreateNodes struct{ client.Interface }

func (c mayNotCreateNodes) As(identity client.Identity) client.Interface {
	return mayNotCreateNodes{c.Interface.As(identity)}
}

func (c mayNotCreateNodes) Create(ctx context.Context, r client.Resource, obj client.Object) (client.Object, error) {
	if r == client.Nodes.Resource {
		return nil, apierrors.NewForbidden(schema.GroupResource{Resource: "nodes"}, obj.GetName(), errors.New("not by itself"))
	}
	return c.Interface.Create(ctx, r, obj)
}

func TestAnAgentThatMayNotCreateItsNodeTakesTheOneThatExists(t *testing.T) {
	t.Parallel()
	for _, existsFirst := range []bool{true, false} {
		c := clustertest.Start(t, cluster.Config{})
		nodes := client.Nodes.On(c.Client())
		if !existsFirst {
			startOutsideAgent(t, c, mayNotCreateNodes{c.Client()})
		}
		if _, err := nodes.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "sim-0"}}); err != nil {
			t.Fatal(err)
		}
		if existsFirst {
			startOutsideAgent(t, c, mayNotCreateNodes{c.Client()})
		}
		clustertest.Eventually(t, func() error {
			if node, _ := nodes.Get(t.Context(), "", "sim-0"); node.Labels[corev1.LabelHostname] == "" || node.Status.NodeInfo.KubeletVersion == "" {
				return fmt.Errorf("not taken over: %v", node)
			}
			return nil
		})
	}
}

func TestNodesReportTheirVersions(t *testing.T) {
	t.Parallel()
	for _, hidden := range []bool{false, true} {
		s := startSimNode(t, cluster.Config{Release: release.Options{FeatureGates: map[string]bool{"DisableNodeKubeProxyVersion": hidden}}})
		node, err := client.Nodes.On(s.Client()).Get(t.Context(), "", "sim-0")
		s.done(nil, err)
		server, err := s.Clientset.Discovery().ServerVersion()
		s.done(nil, err)
		wantProxy := server.GitVersion
		if hidden {
			wantProxy = ""
		}
		if info := node.Status.NodeInfo; info.KubeletVersion != server.GitVersion || info.KubeProxyVersion != wantProxy {
			t.Errorf("with the gate %t, the node says %+v", hidden, info)
		}
	}
}

func TestARejectedPodKeepsItsClass(t *testing.T) {
	t.Parallel()
	s := startSimNode(t, cluster.Config{})
	s.run("huge", "", "containers: [{name: app, image: a, resources: {limits: {cpu: '1000', memory: 1Gi}}}]")
	s.expect("huge", "Failed OutOfcpu")
	if pod, _ := s.pods.Get(t.Context(), "default", "huge"); pod.Status.QOSClass != corev1.PodQOSGuaranteed {
		t.Errorf("its class is %q", pod.Status.QOSClass)
	}
}

// It counts the process's live objects, and so must not run beside other tests.
func TestRequestsLeaveNothingBehind(t *testing.T) {
	const requests = 2000
	c := clustertest.Start(t, cluster.Config{})
	a := startOutsideAgent(t, c, c.Client())
	caller, err := rest.HTTPClientFor(c.RESTConfig())
	a.done(nil, err)
	liveAfter := func(count int) int {
		for i := range count {
			answer, err := caller.Get(fmt.Sprint(c.URL(), "/api/v1/namespaces/default/pods/pod-", i))
			a.done(nil, err)
			_, err = io.Copy(io.Discard, answer.Body)
			a.done(nil, errors.Join(err, answer.Body.Close()))
			if code := a.page(fmt.Sprint("/containerLogs/default/pod-", i, "/app")).Code; code != http.StatusNotFound || answer.StatusCode != code {
				t.Fatalf("the server says %d, and the node %d", answer.StatusCode, code)
			}
		}
		var memory goruntime.MemStats
		goruntime.GC()
		goruntime.GC() // the second empties the pools
		goruntime.ReadMemStats(&memory)
		return int(memory.HeapObjects)
	}
	before := liveAfter(100)
	if grown := liveAfter(requests) - before; grown >= requests {
		t.Errorf("%d requests to each left %d objects", requests, grown)
	}
}
