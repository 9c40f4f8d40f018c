package pinnace_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/pinnace-k8s/pinnace"
	"github.com/pinnace-k8s/pinnace/pinnacetest"
)

const webDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: app}]}`

func podsOf(t *testing.T, cluster *pinnace.Cluster) []corev1.Pod {
	return must(clientOf(cluster).CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{})).Items
}

func describePods(t *testing.T, cluster *pinnace.Cluster) (text string) {
	for _, pod := range podsOf(t, cluster) {
		text += fmt.Sprintln(pod.Name, pod.ResourceVersion, pod.Status.Phase, pod.Spec.NodeName)
	}
	return text
}

// expect checks at once, since each of the cluster's methods has waited.
func expect(t *testing.T, cluster *pinnace.Cluster, ready int32, pods int) {
	t.Helper()
	d := must(clientOf(cluster).AppsV1().Deployments("default").Get(t.Context(), "web", metav1.GetOptions{}))
	if d.Status.ReadyReplicas != ready || len(podsOf(t, cluster)) != pods {
		t.Fatalf("%d pods are ready, want %d of %d:\n%s", d.Status.ReadyReplicas, ready, pods, describePods(t, cluster))
	}
}

func TestSettleRetriesWhatWasRefusedAndEndsThoughItStillIs(t *testing.T) {
	quota := `{apiVersion: v1, kind: ResourceQuota, metadata: {name: small}, spec: {hard: {pods: 1}}}`
	cluster := pinnacetest.Start(t, pinnace.Config{SimNodes: 1, Manifests: folderWith(t, quota, webDeployment)})
	check(t, cluster.Settle(t.Context()))
	expect(t, cluster, 1, 1)
	check(t, clientOf(cluster).CoreV1().ResourceQuotas("default").Delete(t.Context(), "small", metav1.DeleteOptions{}))
	check(t, cluster.Settle(t.Context()))
	expect(t, cluster, 2, 2)
}

func TestAFailedPodIsReplaced(t *testing.T) {
	cluster := pinnacetest.Start(t, pinnace.Config{SimNodes: 1, Manifests: folderWith(t, webDeployment)})
	check(t, cluster.Settle(t.Context()))
	victim := podsOf(t, cluster)[0].Name
	check(t, cluster.FailPod(t.Context(), "default", victim))
	expect(t, cluster, 2, 3)
	if err := cluster.FailPod(t.Context(), "default", victim); err == nil || !strings.Contains(err.Error(), "already ended as Failed") {
		t.Errorf("failing it again: %v", err)
	}
}

func TestPodsLeaveAFailedNodeAfterTheirToleration(t *testing.T) {
	ctx := t.Context()
	cluster := pinnacetest.Start(t, pinnace.Config{SimNodes: 2, Manifests: folderWith(t, webDeployment)})
	check(t, cluster.Settle(ctx))
	check(t, cluster.FailNode(ctx, "sim-0"))
	check(t, cluster.Advance(ctx, 3*time.Minute))
	expect(t, cluster, 1, 2)
	check(t, cluster.Advance(ctx, 3*time.Minute))
	expect(t, cluster, 2, 3)
	check(t, cluster.RecoverNode(ctx, "sim-0"))
	expect(t, cluster, 2, 2)
	if node := must(clientOf(cluster).CoreV1().Nodes().Get(ctx, "sim-0", metav1.GetOptions{})); len(node.Spec.Taints) > 0 {
		t.Errorf("it keeps the taints %v", node.Spec.Taints)
	}
}

func TestAdvanceRunsOutBackOffsAndTTLs(t *testing.T) {
	job := `
apiVersion: batch/v1
kind: Job
metadata: {name: work}
spec:
  backoffLimit: 5
  ttlSecondsAfterFinished: 3600
  template:
    metadata: {annotations: {sim.pinnace/exit-code: "1"}}
    spec: {restartPolicy: Never, containers: [{name: app, image: app}]}`
	cluster := pinnacetest.Start(t, pinnace.Config{SimNodes: 1, Manifests: folderWith(t, job)})
	// The retries come after 10, 20, 40, 80 and 160 s.
	for _, step := range []struct {
		by   time.Duration
		pods int
	}{{200 * time.Second, 5}, {50 * time.Minute, 6}, {15 * time.Minute, 0}} {
		check(t, cluster.Advance(t.Context(), step.by))
		if got := len(podsOf(t, cluster)); got != step.pods {
			t.Fatalf("after another %s there are %d pods, want %d", step.by, got, step.pods)
		}
	}
}

func TestAFaultHitsOnlyWhatItSelects(t *testing.T) {
	ctx := t.Context()
	cluster := pinnacetest.Start(t, pinnace.Config{SimNodes: 1, Manifests: folderWith(t, webDeployment)})
	remove := must(cluster.Inject(pinnace.Fault{Verbs: []string{"patch"}, Resource: "deployments/status", Name: "web", User: "ada", Code: http.StatusServiceUnavailable}))
	ada := kubernetes.NewForConfigOrDie(must(cluster.RESTConfigForUser("ada", "system:masters")))
	patch := func(api kubernetes.Interface, subresource ...string) error {
		_, err := api.AppsV1().Deployments("default").Patch(ctx, "web", types.MergePatchType, []byte("{}"), metav1.PatchOptions{}, subresource...)
		return err
	}
	if err := patch(ada, "status"); !apierrors.IsServiceUnavailable(err) {
		t.Errorf("the selected request: %v", err)
	}
	check(t, patch(ada))
	check(t, patch(clientOf(cluster), "status"))
	check(t, cluster.Settle(ctx))
	expect(t, cluster, 2, 2)
	if hits := remove(); hits != 1 {
		t.Errorf("it hit %d requests", hits)
	}
	check(t, patch(ada, "status"))

	must(cluster.Inject(pinnace.Fault{Delay: time.Hour}))
	impatient, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	defer cancel()
	if _, err := ada.CoreV1().Nodes().List(impatient, metav1.ListOptions{}); err == nil {
		t.Error("a request was answered before its delay")
	}
	for want, fault := range map[string]pinnace.Fault{"no resource": {Resource: "pod", Code: 500}, "not a verb": {Verbs: []string{"put"}, Code: 500}, "does nothing": {}, "400 to 599": {Code: 200}} {
		if _, err := cluster.Inject(fault); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", fault, err, want)
		}
	}
}

func TestDroppedWatchesEndAndCanBeExpired(t *testing.T) {
	cluster := pinnacetest.Start(t, pinnace.Config{})
	secrets := clientOf(cluster).CoreV1().Secrets("default")
	watch := must(secrets.Watch(t.Context(), metav1.ListOptions{}))
	must(cluster.Inject(pinnace.Fault{Verbs: []string{"watch"}, Code: http.StatusGone, Times: 1}))
	if dropped := cluster.DropWatches(); dropped != 1 {
		t.Fatalf("%d watches were dropped", dropped)
	}
	if event, open := <-watch.ResultChan(); open {
		t.Errorf("the watch gave %v", event)
	}
	if _, err := secrets.Watch(t.Context(), metav1.ListOptions{}); !apierrors.IsResourceExpired(err) {
		t.Errorf("the next watch: %v", err)
	}
}
