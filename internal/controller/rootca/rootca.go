// Package rootca publishes in each namespace the certificate with which pods verify the API server.
package rootca

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

const (
	name                  = "kube-root-ca.crt"
	descriptionAnnotation = "kubernetes.io/description"
	description           = "Contains a CA bundle that can be used to verify the kube-apiserver when using internal endpoints " +
		"such as the internal service IP or kubernetes.default.svc. No other usage is guaranteed across distributions of Kubernetes clusters."
)

// Definition is the root CA publisher.
var Definition = controller.Definition{
	Name: "root-ca-certificate-publisher-controller", Aliases: []string{"root-ca-cert-publisher"},
	ServiceAccount: "root-ca-cert-publisher", Start: start,
}

func start(ctx context.Context, env controller.Env) error {
	configMaps := client.ConfigMaps.On(env.Client)
	data := map[string]string{"ca.crt": string(env.RootCA)}
	published := func(configMap corev1.ConfigMap) *corev1.ConfigMap {
		configMap.Data = data
		configMap.Annotations = controller.With(configMap.Annotations, descriptionAnnotation, description)
		return &configMap
	}
	return controller.KeepInEachNamespace(ctx, env, client.ConfigMaps, name, func(ctx context.Context, namespace string) error {
		existing, err := configMaps.Get(ctx, namespace, name)
		if apierrors.IsNotFound(err) {
			_, err = configMaps.Create(ctx, published(corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}))
		} else if err == nil && (!maps.Equal(existing.Data, data) || existing.Annotations[descriptionAnnotation] == "") {
			_, err = configMaps.Update(ctx, published(*existing))
		}
		return err
	})
}
