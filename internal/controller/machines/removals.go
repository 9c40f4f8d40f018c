package machines

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
	"github.com/pinnace-k8s/pinnace/internal/controller/csr"
	"github.com/pinnace-k8s/pinnace/internal/membership"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// startRemovals deletes the Nodes that ask for it, and ends the certificates of each machine whose Node is deleted.
func startRemovals(ctx context.Context, env controller.Env) error {
	revocations := queue.New(env.Queues, "removed nodes", 1, func(ctx context.Context, node string) error { return revoke(ctx, env, node) })
	departures := controller.NewLoop(env, client.Nodes, func(ctx context.Context, node *corev1.Node) (time.Time, error) {
		if !leaving(node) {
			return time.Time{}, nil
		}
		// Revoking comes first, or a node could shed its taints by leaving and registering again.
		if err := revoke(ctx, env, node.Name); err != nil {
			return time.Time{}, err
		}
		return time.Time{}, controller.Delete(ctx, env.Client, client.Nodes.Resource, node)
	})
	return errors.Join(departures.StartWhere(ctx, leaving), departures.Objects.Subscribe(ctx, func(old, current *corev1.Node) {
		if current == nil && membership.Address(old).IsValid() && !leaving(old) {
			revocations.Add(old.Name)
		}
	}))
}

func leaving(node *corev1.Node) bool {
	return metav1.HasAnnotation(node.ObjectMeta, membership.LeavingAnnotation)
}

// revoke also frees the node's name, which its requests for certificates hold.
func revoke(ctx context.Context, env controller.Env, node string) error {
	if err := setEntry(ctx, env, metav1.NamespaceSystem, membership.RemovedName, node, time.Now().UTC().Format(time.RFC3339)); err != nil {
		return err
	}
	requests, err := csr.RequestsOf(ctx, env.Client, node)
	for _, request := range requests {
		err = errors.Join(err, controller.Delete(ctx, env.Client, client.CertificateSigningRequests.Resource, request))
	}
	return err
}
