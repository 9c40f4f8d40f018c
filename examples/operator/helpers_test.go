package main

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func init() { ctrl.SetLogger(logr.Discard()) }

// runOperator runs the operator until the test ends, and returns a client with no cache.
func runOperator(t *testing.T, cluster *rest.Config, hooks webhook.Server) client.Client {
	manager, err := ctrl.NewManager(cluster, ctrl.Options{
		Scheme: scheme, WebhookServer: hooks, Metrics: server.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	check(t, err)
	check(t, setUp(manager))
	stopped := make(chan error)
	go func() { stopped <- manager.Start(t.Context()) }()
	t.Cleanup(func() { check(t, <-stopped) })
	api, err := client.New(cluster, client.Options{Scheme: scheme})
	check(t, err)
	return api
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, holds func() error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, 5*time.Minute, true, func(context.Context) (bool, error) {
		last = holds()
		return last == nil, nil
	}) != nil {
		t.Fatal(last)
	}
}

func newWidget(name string, spec WidgetSpec) *Widget {
	return &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}, Spec: spec}
}

func create(t *testing.T, api client.Client, name string) *Widget {
	t.Helper()
	widget := newWidget(name, WidgetSpec{Image: "app:1"})
	check(t, api.Create(t.Context(), widget))
	return widget
}

// await returns an object of the default namespace once it is as wanted.
func await[T any, P interface {
	*T
	client.Object
}](t *testing.T, api client.Client, name string, wanted func(P) bool) (obj P) {
	t.Helper()
	eventually(t, func() error {
		obj = new(T)
		if err := api.Get(t.Context(), client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: name}, obj); err != nil || wanted(obj) {
			return err
		}
		return fmt.Errorf("not as wanted: %+v", obj)
	})
	return obj
}

func awaitListed(t *testing.T, api client.Client, widget *Widget, listed bool) {
	t.Helper()
	await(t, api, catalogue.Name, func(c *corev1.ConfigMap) bool { return (c.Data[entryOf(widget)] != "") == listed })
}

func awaitGone(t *testing.T, api client.Client, obj client.Object) {
	t.Helper()
	eventually(t, func() error {
		if err := api.Get(t.Context(), client.ObjectKeyFromObject(obj), obj); err != nil {
			return client.IgnoreNotFound(err)
		}
		return errors.New(obj.GetName() + " still exists")
	})
}
