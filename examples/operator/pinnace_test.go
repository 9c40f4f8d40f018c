package main

import (
	"net/http"
	"testing"
	"time"

	"github.com/pinnace-k8s/pinnace"
	"github.com/pinnace-k8s/pinnace/pinnacetest"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// These tests do what envtest cannot, each in a cluster of its own.

func start(t *testing.T) (*pinnace.Cluster, client.Client) {
	t.Parallel()
	cluster := pinnacetest.Start(t, pinnace.Config{SimNodes: 2, CRDs: []string{"config/crd"}})
	hooks := http.NewServeMux()
	check(t, cluster.ServeWebhooks(t.Context(), hooks, "config/webhook"))
	return cluster, runOperator(t, cluster.RESTConfig(), webhook.NewServer(webhook.Options{Port: -1, WebhookMux: hooks}))
}

func ready(replicas int32) func(*Widget) bool {
	return func(w *Widget) bool { return w.Status.ReadyReplicas == replicas }
}

func TestAWidgetBecomesReadyAndTakesItsPodsWithIt(t *testing.T) {
	cluster, api := start(t)
	widget := create(t, api, "web")
	await(t, api, "web", ready(2))

	check(t, api.Delete(t.Context(), widget))
	awaitGone(t, api, widget)
	check(t, cluster.Settle(t.Context()))
	var pods corev1.PodList
	if check(t, api.List(t.Context(), &pods)); len(pods.Items) > 0 {
		t.Errorf("%d pods are left", len(pods.Items))
	}
}

func TestANamespaceWithAWidgetCanBeDeleted(t *testing.T) {
	_, api := start(t)
	namespace, widget := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, newWidget("web", WidgetSpec{Image: "app:1"})
	widget.Namespace = namespace.Name
	check(t, api.Create(t.Context(), namespace))
	check(t, api.Create(t.Context(), widget))
	awaitListed(t, api, widget, true)

	check(t, api.Delete(t.Context(), namespace))
	awaitGone(t, api, namespace)
	awaitListed(t, api, widget, false)
}

func TestAWidgetRecoversFromALostNode(t *testing.T) {
	cluster, api := start(t)
	create(t, api, "web")
	await(t, api, "web", ready(2))

	check(t, cluster.FailNode(t.Context(), "sim-0"))
	await(t, api, "web", ready(1))
	check(t, cluster.Advance(t.Context(), 6*time.Minute))
	await(t, api, "web", ready(2))
}

func TestTheOperatorOutlastsConflictsAndDroppedWatches(t *testing.T) {
	cluster, api := start(t)
	remove, err := cluster.Inject(pinnace.Fault{Verbs: []string{"update"}, Resource: "widgets/status", Code: http.StatusConflict, Times: 3})
	check(t, err)
	create(t, api, "web")
	cluster.DropWatches()
	await(t, api, "web", ready(2))
	if hits := remove(); hits != 3 {
		t.Errorf("the operator met %d conflicts", hits)
	}
}
