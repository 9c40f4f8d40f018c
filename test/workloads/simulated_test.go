package workloads

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/agent/simulated"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
)

// simNode is a cluster with one simulated node, on a clock that only the test moves.
type simNode struct {
	*clustertest.Cluster
	t     *testing.T
	clock *clocktesting.FakeClock
	pods  client.Typed[*corev1.Pod]
}

func startSimNode(t *testing.T, config cluster.Config) simNode {
	clock := clocktesting.NewFakeClock(time.Now().Truncate(time.Second))
	config.SimNodes, config.Clock = 1, clock
	c := clustertest.Start(t, config)
	<-c.Idle()
	return simNode{c, t, clock, client.Pods.On(c.Client())}
}

func (s simNode) done(_ any, err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
	<-s.Idle()
}

// run binds a pod to the node. Unless spec says otherwise, it has one container called app.
func (s simNode) run(name, annotations, spec string) {
	s.t.Helper()
	pod := &corev1.Pod{}
	if !strings.Contains(spec, "containers:") {
		spec = "containers: [{name: app, image: 'app:1'}], " + spec
	}
	text := fmt.Sprintf("{metadata: {name: %s, namespace: default, annotations: {%s}}, spec: {nodeName: sim-0, %s}}", name, annotations, spec)
	s.done(nil, yaml.UnmarshalStrict([]byte(text), pod))
	s.done(s.pods.Create(s.t.Context(), pod))
}

func (s simNode) annotate(r client.Resource, namespace, name, key, value string) {
	s.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, key, value)
	s.done(s.Client().Patch(s.t.Context(), r, "", namespace, name, types.MergePatchType, patch))
}

func (s simNode) pass(seconds int) {
	for range seconds {
		s.clock.Step(time.Second)
		<-s.Idle()
	}
}

// expect compares the pod's phase and reason, whether it is ready, and the state and restart count of each main container.
func (s simNode) expect(name, want string) {
	s.t.Helper()
	clustertest.Eventually(s.t, func() error {
		if got := s.describe(name); got != want {
			return fmt.Errorf("pod %s is %q, want %q", name, got, want)
		}
		return nil
	})
}

func (s simNode) describe(name string) string {
	pod, err := s.pods.Get(s.t.Context(), "default", name)
	if apierrors.IsNotFound(err) {
		return "gone"
	}
	words := []string{string(pod.Status.Phase), pod.Status.Reason, string(pod.Status.Resize)}
	if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == "True" }) {
		words = append(words, "ready")
	}
	for _, status := range pod.Status.ContainerStatuses {
		if state := status.State; state.Waiting != nil {
			words = append(words, state.Waiting.Reason)
		} else if state.Terminated != nil {
			words = append(words, fmt.Sprint("exit=", state.Terminated.ExitCode))
		}
		if status.RestartCount > 0 {
			words = append(words, fmt.Sprint("restarts=", status.RestartCount))
		}
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func (s simNode) expectEvent(reason, text string) {
	s.t.Helper()
	events, _ := client.Events.On(s.Client()).List(s.t.Context(), "default")
	if !slices.ContainsFunc(events, func(e *corev1.Event) bool { return e.Reason == reason && strings.Contains(e.Message, text) }) {
		s.t.Errorf("no %s event says %q", reason, text)
	}
}

func TestSimulatedPodsFollowTheirAnnotations(t *testing.T) {
	t.Parallel()
	s := startSimNode(t, cluster.Config{})
	probed := "containers: [{name: app, image: 'app:1', readinessProbe: {tcpSocket: {port: 80}}, livenessProbe: {tcpSocket: {port: 80}, failureThreshold: 1}}]"
	s.run("web", "", "initContainers: [{name: init, image: i}, {name: proxy, image: p, restartPolicy: Always}], "+probed)
	s.run("job", "", "restartPolicy: Never")
	s.run("slow", "sim.pinnace/run-time: 20s, sim.pinnace/exit-code: '3'", "restartPolicy: Never")
	s.run("crash", "sim.pinnace/crashes: '2'", "")
	s.run("init", "sim.pinnace/exit-code.init: '1'", "restartPolicy: Never, initContainers: [{name: init, image: i}]")
	s.run("pull", "sim.pinnace/fail-pull: 'true'", "")
	s.run("dead", "sim.pinnace/fail-probe: liveness", probed)
	s.run("typo", "sim.pinnace/run-time: soon", "")
	s.expect("web", "Running ready")
	s.expect("job", "Running ready")
	s.expect("crash", "Running CrashLoopBackOff restarts=1")
	s.expect("init", "Failed PodInitializing")
	s.expect("pull", "Pending ErrImagePull")
	s.expectEvent("InvalidSimulation", `sim.pinnace/run-time="soon"`)

	s.pass(10)
	s.expect("job", "Succeeded exit=0")
	s.expect("slow", "Running ready")
	s.expect("crash", "Running ready restarts=2")
	s.expect("dead", "Running ready restarts=1")
	s.expectEvent("Killing", "Container app failed liveness probe")
	s.annotate(client.Pods.Resource, "default", "web", simulated.FailProbe, `"readiness"`)
	s.annotate(client.Pods.Resource, "default", "pull", simulated.FailPull, "null")

	s.pass(25)
	s.expect("slow", "Failed exit=3")
	s.expect("web", "Running")
	s.expect("pull", "Running ready")
}

func TestSimulatedPodsTakeTheirTimeToStop(t *testing.T) {
	t.Parallel()
	s := startSimNode(t, cluster.Config{})
	s.run("prompt", "", "")
	s.run("stubborn", "sim.pinnace/stop-time: forever", "terminationGracePeriodSeconds: 8")
	s.run("hooked", "", "containers: [{name: app, image: a, lifecycle: {preStop: {sleep: {seconds: 5}}}}]")
	for _, name := range []string{"prompt", "stubborn", "hooked"} {
		s.done(nil, s.pods.Delete(t.Context(), "default", name, metav1.DeleteOptions{}))
	}
	s.expect("prompt", "gone")
	s.pass(4)
	s.expect("hooked", "Running ready")
	s.pass(1)
	s.expect("hooked", "gone")
	s.expect("stubborn", "Running ready")
	s.pass(3)
	s.expect("stubborn", "gone")
}

func TestANodeGrantsOnlyTheRoomThatItHas(t *testing.T) {
	t.Parallel()
	s := startSimNode(t, cluster.Config{SimShape: simulated.Shape{Capacity: corev1.ResourceList{"cpu": resource.MustParse("4")}}})
	asking := func(cpu string) string {
		return "containers: [{name: app, image: a, resources: {requests: {cpu: '" + cpu + "'}}}]"
	}
	resize := func(cpu string) {
		patch := `{"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "` + cpu + `"}}}]}}`
		s.done(s.pods.Patch(t.Context(), "resize", "default", "growing", types.StrategicMergePatchType, []byte(patch)))
	}
	s.run("growing", "", asking("1"))
	s.run("other", "", asking("2"))
	s.run("late", "", asking("2"))
	s.run("picky", "", "nodeSelector: {disk: ssd}")
	s.expect("late", "Failed OutOfcpu")
	s.expectEvent("OutOfcpu", "requested: 2000, used: 3000, capacity: 4000")
	s.expect("picky", "Failed NodeAffinity")

	resize("5")
	s.expect("growing", "Running Infeasible ready")
	resize("3")
	s.expect("growing", "Running Deferred ready")
	s.done(nil, s.pods.Delete(t.Context(), "default", "other", metav1.DeleteOptions{}))
	s.expect("growing", "Running ready")
	s.run("later", "", asking("2"))
	s.expect("later", "Failed OutOfcpu")
}

func TestASimulatedNodeFailsAndReturns(t *testing.T) {
	t.Parallel()
	s := startSimNode(t, cluster.Config{})
	expectReady := func(want corev1.ConditionStatus) {
		t.Helper()
		node, _ := client.Nodes.On(s.Client()).Get(t.Context(), "", "sim-0")
		if !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeReady && c.Status == want }) {
			t.Fatalf("want Ready=%s, got %v", want, node.Status.Conditions)
		}
	}
	s.run("before", "", "")
	s.annotate(client.Nodes.Resource, "", "sim-0", simulated.Failure, `"not-ready"`)
	expectReady(corev1.ConditionFalse)
	s.annotate(client.Nodes.Resource, "", "sim-0", simulated.Failure, `"unreachable"`)
	s.run("during", "", "")
	s.expect("during", "Pending")
	s.annotate(client.Nodes.Resource, "", "sim-0", simulated.Failure, "null")
	expectReady(corev1.ConditionTrue)
	s.expect("before", "Running ready")
	s.expect("during", "Running ready")
}

func TestSimulatedPodsOutliveTheServer(t *testing.T) {
	t.Parallel()
	config := cluster.Config{Dir: datadir.Dir(t.TempDir()), Store: cluster.StoreDisk}
	s := startSimNode(t, config)
	s.run("web", "sim.pinnace/crashes: '1'", "initContainers: [{name: init, image: i}]")
	s.run("job", "sim.pinnace/run-time: 30s", "restartPolicy: Never")
	s.expect("web", "Running ready restarts=1")
	before, _ := s.pods.Get(t.Context(), "default", "web")
	s.done(nil, s.Close())

	s = startSimNode(t, config)
	s.run("new", "", "")
	after, _ := s.pods.Get(t.Context(), "default", "web")
	if after.ResourceVersion != before.ResourceVersion {
		t.Errorf("the restart changed the pod's status from\n%v\nto\n%v", before.Status, after.Status)
	}
	if added, _ := s.pods.Get(t.Context(), "default", "new"); added.Status.PodIP == after.Status.PodIP {
		t.Errorf("two pods have the address %s", added.Status.PodIP)
	}
	s.pass(30)
	s.expect("job", "Succeeded exit=0")
}

// BenchmarkSimulatedPod measures a bound pod's way to Running, with its events.
func BenchmarkSimulatedPod(b *testing.B) {
	const nodes = 200
	c := clustertest.Start(b, cluster.Config{SimNodes: nodes})
	pods := client.Pods.On(c.Client())
	<-c.Idle()
	for i := 0; b.Loop(); i++ {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("pod-", i)},
			Spec:       corev1.PodSpec{NodeName: fmt.Sprint("sim-", i%nodes), Containers: []corev1.Container{{Name: "app", Image: "app:1"}}},
		}
		if _, err := pods.Create(b.Context(), pod); err != nil {
			b.Fatal(err)
		}
		<-c.Idle()
		if pod, _ = pods.Get(b.Context(), pod.Namespace, pod.Name); pod.Status.Phase != corev1.PodRunning {
			b.Fatalf("the pod is %s", pod.Status.Phase)
		}
	}
}
