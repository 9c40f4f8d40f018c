// Package serviceaccount gives each namespace its default service account.
package serviceaccount

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

const name = "default"

// Definition is the service account controller.
var Definition = controller.Definition{
	Name: "serviceaccount-controller", Aliases: []string{"serviceaccount"}, ServiceAccount: "service-account-controller", Start: start,
}

func start(ctx context.Context, env controller.Env) error {
	accounts := client.ServiceAccounts.On(env.Client)
	return controller.KeepInEachNamespace(ctx, env, client.ServiceAccounts, name, func(ctx context.Context, namespace string) error {
		_, err := accounts.Get(ctx, namespace, name)
		if apierrors.IsNotFound(err) {
			_, err = accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
		}
		return controller.IgnoreAlreadyExists(err)
	})
}
