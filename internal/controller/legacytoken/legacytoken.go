// Package legacytoken fills in Secrets of type kubernetes.io/service-account-token, and deletes those whose account
// is gone.
package legacytoken

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// Definition is the service account token controller.
var Definition = controller.Definition{Name: "serviceaccount-token-controller", Aliases: []string{"serviceaccount-token"}, ServiceAccount: "tokens-controller", Start: start}

func isToken(secret *corev1.Secret) bool { return secret.Type == corev1.SecretTypeServiceAccountToken }

func start(ctx context.Context, env controller.Env) error {
	if env.LegacyToken == nil {
		return nil
	}
	loop := controller.NewLoop(env, client.Secrets, func(ctx context.Context, secret *corev1.Secret) (time.Time, error) {
		return time.Time{}, sync(ctx, env, secret)
	})
	err := client.ServiceAccounts.On(env.Client).Subscribe(ctx, func(old, current *corev1.ServiceAccount) {
		if current == nil {
			loop.AddWhere(ctx, old.Namespace, isToken)
		}
	})
	if err != nil {
		return err
	}
	return loop.StartWhere(ctx, isToken)
}

func sync(ctx context.Context, env controller.Env, secret *corev1.Secret) error {
	if !isToken(secret) { // it was replaced while its key waited
		return nil
	}
	account, err := client.ServiceAccounts.On(env.Client).GetLatest(ctx, secret.Namespace, secret.Annotations[corev1.ServiceAccountNameKey])
	uid := secret.Annotations[corev1.ServiceAccountUIDKey]
	if apierrors.IsNotFound(err) || err == nil && uid != "" && uid != string(account.UID) {
		return controller.Delete(ctx, env.Client, client.Secrets.Resource, secret)
	} else if err != nil {
		return err
	}
	filled := *secret
	filled.Annotations, filled.Data = controller.With(secret.Annotations, corev1.ServiceAccountUIDKey, string(account.UID)), map[string][]byte{}
	maps.Copy(filled.Data, secret.Data)
	filled.Data[corev1.ServiceAccountRootCAKey], filled.Data[corev1.ServiceAccountNamespaceKey] = env.RootCA, []byte(secret.Namespace)
	if len(secret.Data[corev1.ServiceAccountTokenKey]) == 0 {
		token, err := env.LegacyToken(account, secret.Name)
		if err != nil {
			return err
		}
		filled.Data[corev1.ServiceAccountTokenKey] = []byte(token)
	}
	if maps.EqualFunc(filled.Data, secret.Data, slices.Equal) {
		return nil
	}
	_, err = client.Secrets.On(env.Client).Update(ctx, &filled)
	return controller.IgnoreNotFound(err)
}
