// Package jointoken signs cluster-info with each bootstrap token, and deletes the tokens that have expired.
package jointoken

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/auth/bootstraptoken"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// The two controllers. Tokens expire in real time.
var (
	Signer  = controller.Definition{Name: "bootstrap-signer-controller", Aliases: []string{"bootstrapsigner"}, ServiceAccount: "bootstrap-signer", Start: startSigner}
	Cleaner = controller.Definition{Name: "token-cleaner-controller", Aliases: []string{"tokencleaner"}, ServiceAccount: "token-cleaner", Start: startCleaner}
)

func startCleaner(ctx context.Context, env controller.Env) error {
	env.Queues = env.Queues.RealTime()
	return controller.NewLoop(env, client.Secrets, func(ctx context.Context, secret *corev1.Secret) (time.Time, error) {
		if expires := bootstraptoken.Expiry(secret); !bootstraptoken.Holds(secret) || expires.IsZero() || time.Now().Before(expires) {
			return expires, nil
		}
		return time.Time{}, controller.DeleteUnchanged(ctx, env.Client, client.Secrets.Resource, secret, metav1.DeletePropagationBackground)
	}).StartWhere(ctx, bootstraptoken.Holds)
}

func startSigner(ctx context.Context, env controller.Env) error {
	var signings *queue.Queue[struct{}]
	signings = queue.New(env.Queues.RealTime(), "cluster-info signatures", 1, func(ctx context.Context, key struct{}) error {
		nextExpiry, err := sign(ctx, env.Client)
		if !nextExpiry.IsZero() {
			signings.AddAt(key, nextExpiry)
		}
		return controller.IgnoreNotFound(err)
	})
	return errors.Join(
		client.Secrets.On(env.Client).Subscribe(ctx, func(old, current *corev1.Secret) {
			if bootstraptoken.Holds(old) || bootstraptoken.Holds(current) {
				signings.Add(struct{}{})
			}
		}),
		client.ConfigMaps.On(env.Client).Subscribe(ctx, func(_, current *corev1.ConfigMap) {
			if current != nil && current.Namespace == metav1.NamespacePublic && current.Name == bootstraptoken.ClusterInfo {
				signings.Add(struct{}{})
			}
		}),
	)
}

func sign(ctx context.Context, c client.Interface) (nextExpiry time.Time, err error) {
	info, err := client.ConfigMaps.On(c).Get(ctx, metav1.NamespacePublic, bootstraptoken.ClusterInfo)
	if err != nil || info.Data[bootstraptoken.KubeconfigKey] == "" {
		return nextExpiry, err
	}
	secrets, err := client.Secrets.On(c).List(ctx, metav1.NamespaceSystem)
	if err != nil {
		return nextExpiry, err
	}
	signed := info.DeepCopy()
	maps.DeleteFunc(signed.Data, func(key, _ string) bool { return strings.HasPrefix(key, bootstraptoken.SignaturePrefix) })
	for _, secret := range secrets {
		if grant, valid := bootstraptoken.Read(secret, time.Now()); valid && grant.Signs {
			signed.Data[bootstraptoken.SignaturePrefix+grant.ID] = grant.Sign(info.Data[bootstraptoken.KubeconfigKey])
			nextExpiry = controller.Earliest(nextExpiry, grant.Expires)
		}
	}
	if !maps.Equal(signed.Data, info.Data) {
		_, err = client.ConfigMaps.On(c).Update(ctx, signed)
	}
	return nextExpiry, err
}
