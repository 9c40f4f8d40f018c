package machines

import (
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/auth/bootstraptoken"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/membership"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// startPublishing keeps what a machine needs in order to join in kube-public.
func startPublishing(ctx context.Context, env controller.Env) error {
	publications := queue.New(env.Queues, "cluster-info", 1, func(ctx context.Context, _ struct{}) error { return publish(ctx, env) })
	wakeOn := func(resource client.Resource, namespace string) error {
		return env.Client.Subscribe(ctx, resource, func(old, current client.Object) {
			if controller.Versions(old, current)[0].GetNamespace() == namespace {
				publications.Add(struct{}{})
			}
		})
	}
	return errors.Join(wakeOn(client.ConfigMaps.Resource, metav1.NamespacePublic), wakeOn(client.EndpointSlices.Resource, metav1.NamespaceDefault))
}

func publish(ctx context.Context, env controller.Env) error {
	slice, err := client.EndpointSlices.On(env.Client).Get(ctx, metav1.NamespaceDefault, membership.APIService)
	servers := membership.Servers(slice)
	if len(servers) == 0 {
		return controller.IgnoreNotFound(err)
	}
	settings, err := json.Marshal(env.Options.Machines)
	if err != nil {
		return err
	}
	if err := setEntry(ctx, env, metav1.NamespacePublic, membership.SettingsName, membership.SettingsKey, string(settings)); err != nil {
		return err
	}
	return setEntry(ctx, env, metav1.NamespacePublic, bootstraptoken.ClusterInfo, bootstraptoken.KubeconfigKey, membership.PublicKubeconfig(servers[0], env.RootCA))
}

// setEntry leaves the ConfigMap's other entries as they are.
func setEntry(ctx context.Context, env controller.Env, namespace, name, key, value string) error {
	configMaps := client.ConfigMaps.On(env.Client)
	existing, err := configMaps.Get(ctx, namespace, name)
	if apierrors.IsNotFound(err) {
		_, err = configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string]string{key: value}})
	} else if err == nil && existing.Data[key] != value {
		updated := *existing
		updated.Data = controller.With(existing.Data, key, value)
		_, err = configMaps.Update(ctx, &updated)
	}
	return err
}
