package main

import (
	"os"
	"testing"

	"github.com/pinnace-k8s/pinnace"
	"github.com/pinnace-k8s/pinnace/pinnacetest"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// TestSuite is an ordinary envtest suite. It runs on Pinnace, unless KUBEBUILDER_ASSETS names envtest's programs.
func TestSuite(t *testing.T) {
	env := &envtest.Environment{
		CRDDirectoryPaths:     []string{"config/crd"},
		WebhookInstallOptions: envtest.WebhookInstallOptions{Paths: []string{"config/webhook"}},
	}
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		// This is all that it takes to move.
		env.Config = pinnacetest.Start(t, pinnace.Config{}).RESTConfig()
		env.UseExistingCluster = new(true)
	}
	runSuite(t, env)
}

// TestUnchangedSuite gives the same suite nothing but two variables.
func TestUnchangedSuite(t *testing.T) {
	t.Setenv("USE_EXISTING_CLUSTER", "true")
	t.Setenv("KUBECONFIG", pinnacetest.KubeconfigFile(t, pinnacetest.Start(t, pinnace.Config{})))
	runSuite(t, &envtest.Environment{
		CRDDirectoryPaths:     []string{"config/crd"},
		WebhookInstallOptions: envtest.WebhookInstallOptions{Paths: []string{"config/webhook"}},
	})
}

func runSuite(t *testing.T, env *envtest.Environment) {
	config, err := env.Start()
	check(t, err)
	t.Cleanup(func() { check(t, env.Stop()) })
	hooks := env.WebhookInstallOptions
	server := webhook.NewServer(webhook.Options{Host: hooks.LocalServingHost, Port: hooks.LocalServingPort, CertDir: hooks.LocalServingCertDir})
	api := runOperator(t, config, server)
	eventually(t, func() error { return server.StartedChecker()(nil) })

	t.Run("the schema and the webhook refuse bad widgets", func(t *testing.T) {
		if err := api.Create(t.Context(), newWidget("many", WidgetSpec{Image: "app:1", Replicas: 11})); !apierrors.IsInvalid(err) {
			t.Errorf("too many replicas: %v", err)
		}
		if err := api.Create(t.Context(), newWidget("loose", WidgetSpec{Image: "app:latest"})); !apierrors.IsForbidden(err) {
			t.Errorf("no version: %v", err)
		}
	})
	t.Run("a widget gets a Deployment that follows it", func(t *testing.T) {
		widget := create(t, api, "follow")
		await(t, api, "follow", func(d *appsv1.Deployment) bool {
			return *d.Spec.Replicas == 2 && d.OwnerReferences[0].UID == widget.UID
		})
		check(t, api.Patch(t.Context(), widget, client.RawPatch(client.Merge.Type(), []byte(`{"spec":{"replicas":5}}`))))
		await(t, api, "follow", func(d *appsv1.Deployment) bool { return *d.Spec.Replicas == 5 })
		await(t, api, "follow", func(w *Widget) bool { return w.Status.ObservedGeneration == 2 })
	})
	t.Run("a deleted Deployment comes back", func(t *testing.T) {
		create(t, api, "repair")
		first := await(t, api, "repair", func(*appsv1.Deployment) bool { return true })
		check(t, api.Delete(t.Context(), first))
		await(t, api, "repair", func(d *appsv1.Deployment) bool { return d.UID != first.UID })
	})
	t.Run("a deleted widget leaves the catalogue", func(t *testing.T) {
		widget := create(t, api, "leave")
		awaitListed(t, api, widget, true)
		check(t, api.Delete(t.Context(), widget))
		awaitGone(t, api, widget)
		awaitListed(t, api, widget, false)
	})
}
