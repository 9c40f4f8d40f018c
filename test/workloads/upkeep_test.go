package workloads

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/manager"
	"github.com/pinnace-k8s/pinnace/internal/controller/ownership"
	"github.com/pinnace-k8s/pinnace/internal/events"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func upkeepTemplate() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app:1"}}},
	}
}

func upkeepDeployment(replicas int32) *appsv1.Deployment {
	template := upkeepTemplate()
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: metav1.SetAsLabelSelector(template.Labels), Template: template},
	}
}

// startSettled returns a cluster that has finished setting itself up.
func startSettled(t testing.TB, config cluster.Config) *clustertest.Cluster {
	c := clustertest.Start(t, config)
	<-c.Idle()
	return c
}

func TestASilentNodeBecomesUnreachableInRealTime(t *testing.T) {
	t.Parallel()
	c := startSettled(t, cluster.Config{
		Clock: testingclock.NewFakeClock(time.Now()), ControllerOptions: controller.Options{NodeMonitorGracePeriod: 200 * time.Millisecond},
	})
	nodes := c.Clientset.CoreV1().Nodes()
	must(nodes.Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "silent"},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}, metav1.CreateOptions{}))
	clustertest.Eventually(t, func() error {
		node := must(nodes.Get(t.Context(), "silent", metav1.GetOptions{}))
		ready, taints := node.Status.Conditions[0], node.Spec.Taints
		// No node is ready, so none is told to evict its pods.
		if ready.Status != corev1.ConditionUnknown || ready.Reason != "NodeStatusUnknown" ||
			len(taints) != 1 || taints[0].ToString() != "node.kubernetes.io/unreachable:NoSchedule" {
			return fmt.Errorf("got condition %v and taints %v", ready, taints)
		}
		return nil
	})
}

func TestAPodCIDRIsFreeOnlyOnceItsNodeIsGone(t *testing.T) {
	t.Parallel()
	c := startSettled(t, cluster.Config{ClusterCIDR: netip.MustParsePrefix("10.7.0.0/24")})
	ctx, nodes := t.Context(), c.Clientset.CoreV1().Nodes()
	expect := func(node, want string) {
		t.Helper()
		<-c.Idle()
		if got := must(nodes.Get(ctx, node, metav1.GetOptions{})).Spec.PodCIDR; got != want {
			t.Fatalf("%s has pod CIDR %q, want %q", node, got, want)
		}
	}
	must(nodes.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "first", Finalizers: []string{"example.com/hold"}}}, metav1.CreateOptions{}))
	expect("first", "10.7.0.0/24")
	must(0, nodes.Delete(ctx, "first", metav1.DeleteOptions{}))
	must(nodes.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "second"}}, metav1.CreateOptions{}))
	expect("second", "")
	must(nodes.Patch(ctx, "first", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}))
	expect("second", "10.7.0.0/24")
}

func TestTheOldestFinishedPodsAreCollected(t *testing.T) {
	t.Parallel()
	workload := testingclock.NewFakeClock(time.Now())
	c := startSettled(t, cluster.Config{Clock: workload, Controllers: []string{"*", "-scheduler"}, ControllerOptions: controller.Options{TerminatedPodThreshold: 2}})
	pods := c.Clientset.CoreV1().Pods("default")
	for _, name := range []string{"unfinished", "oldest", "newer", "newest"} {
		workload.Step(time.Second)
		pod := must(pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: upkeepTemplate().Spec}, metav1.CreateOptions{}))
		if name != "unfinished" {
			pod.Status.Phase = corev1.PodSucceeded
			must(pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{}))
		}
	}
	<-c.Idle()
	var left []string
	for _, pod := range must(pods.List(t.Context(), metav1.ListOptions{})).Items {
		left = append(left, pod.Name)
	}
	if want := []string{"newer", "newest", "unfinished"}; !slices.Equal(left, want) {
		t.Errorf("the pods are %q, want %q", left, want)
	}
}

func TestGarbageIsCollectedWhileWorkloadControllersAreOff(t *testing.T) {
	t.Parallel()
	c := startSettled(t, cluster.Config{Controllers: []string{"*", "-deployment-controller"}})
	ctx, apps, configMaps := t.Context(), c.Clientset.AppsV1(), c.Clientset.CoreV1().ConfigMaps("default")
	owner := must(apps.Deployments("default").Create(ctx, upkeepDeployment(1), metav1.CreateOptions{}))
	must(configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name: "owned", OwnerReferences: []metav1.OwnerReference{ownership.Of(client.Deployments, owner).Reference()},
	}}, metav1.CreateOptions{}))
	<-c.Idle()
	if sets := must(apps.ReplicaSets("default").List(ctx, metav1.ListOptions{})).Items; len(sets) > 0 {
		t.Errorf("a controller that is off created %s", sets[0].Name)
	}
	must(configMaps.Get(ctx, "owned", metav1.GetOptions{}))
	must(0, apps.Deployments("default").Delete(ctx, "web", metav1.DeleteOptions{}))
	<-c.Idle()
	if _, err := configMaps.Get(ctx, "owned", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the dependent is not gone: %v", err)
	}
}

func TestNoClaimOutlivesAStatefulSetThatIsDeletedAtOnce(t *testing.T) {
	t.Parallel()
	c := startSettled(t, cluster.Config{})
	ctx, statefulSets, claims, template := t.Context(), client.StatefulSets.On(c.Client()), client.PersistentVolumeClaims.On(c.Client()), upkeepTemplate()
	claimed := make(chan struct{}, 100)
	must(0, claims.Subscribe(ctx, func(old, _ *corev1.PersistentVolumeClaim) {
		if old == nil && len(claimed) == 0 {
			claimed <- struct{}{}
		}
	}))
	for round := range 10 {
		set := must(statefulSets.Create(ctx, &appsv1.StatefulSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("db", round)},
			Spec: appsv1.StatefulSetSpec{
				Replicas: new(int32(4)), PodManagementPolicy: appsv1.ParallelPodManagement, Selector: metav1.SetAsLabelSelector(template.Labels), Template: template,
				PersistentVolumeClaimRetentionPolicy: &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: "Delete"},
				VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
					AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
					Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: apiresource.MustParse("1Gi")}},
				}}},
			},
		}))
		select {
		case <-claimed:
		case <-time.After(clustertest.Patience):
			t.Fatal("no claim was created")
		}
		must(0, statefulSets.Delete(ctx, "default", set.Name, metav1.DeleteOptions{}))
		<-c.Idle()
		clustertest.Eventually(t, func() error {
			if left := must(claims.List(ctx, "")); len(left) > 0 {
				return fmt.Errorf("%s is left", left[0].Name)
			}
			return nil
		})
		for len(claimed) > 0 {
			<-claimed
		}
	}
}

func TestRepeatedEventsAreCountedAndFloodsThinned(t *testing.T) {
	t.Parallel()
	c, workload := startSettled(t, cluster.Config{}), testingclock.NewFakeClock(time.Now())
	queues := queue.NewGroup(t.Context(), workload, slog.New(slog.DiscardHandler))
	recorder := events.NewRecorder(c.Client(), queues, workload, corev1.EventSource{Component: "test"})
	about := func(name string) corev1.ObjectReference {
		return corev1.ObjectReference{Kind: "Pod", Namespace: "default", Name: name}
	}
	for i := range 100 {
		recorder.Normal(about("flood"), "Created", "number %d", i)
		if i < 3 {
			recorder.Warning(about("repeat"), "Failed", "the same")
		}
	}
	<-queues.Idle()
	got := map[string]int32{}
	for _, event := range must(c.Clientset.CoreV1().Events("default").List(t.Context(), metav1.ListOptions{})).Items {
		got[event.Message] = event.Count
	}
	if len(got) != 11 || got["the same"] != 3 || got["number 8"] != 1 || got["(combined from similar events): number 24"] != 16 {
		t.Errorf("got these messages and counts: %v", got)
	}
}

// BenchmarkControllerSetUp measures starting all controllers in a cluster that has none.
func BenchmarkControllerSetUp(b *testing.B) {
	c, log := startSettled(b, cluster.Config{Controllers: []string{}}), slog.New(slog.DiscardHandler)
	for b.Loop() {
		ctx, cancel := context.WithCancel(b.Context())
		queues := queue.NewGroup(ctx, clock.RealClock{}, log)
		must(0, manager.Start(ctx, nil, controller.Env{Client: c.Client(), Queues: queues, Clock: clock.RealClock{}, Log: log, Release: c.Release()}))
		<-queues.Idle()
		cancel()
	}
}
