package membership

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// RemovedName is the ConfigMap in kube-system that says, by name, when machines were removed from the cluster.
const RemovedName = "pinnace-removed-nodes"

// Revoked reports whether a node's certificate of this age has ended with the node's removal. Both times are in whole
// seconds, and a tie counts against the certificate.
func Revoked(ctx context.Context, c client.Interface, node string, issued time.Time) bool {
	removed, err := client.ConfigMaps.On(c).Get(ctx, metav1.NamespaceSystem, RemovedName)
	if err != nil {
		return false
	}
	at, err := time.Parse(time.RFC3339, removed.Data[node])
	return err == nil && issued.Unix() <= at.Unix()
}
