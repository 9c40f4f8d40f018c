package cluster

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/durable"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

const kubeconfigTemplate = `apiVersion: v1
kind: Config
current-context: pinnace
contexts:
- name: pinnace
  context:
    cluster: pinnace
    user: pinnace-admin
clusters:
- name: pinnace
  cluster:
    server: %s
    certificate-authority-data: %s
users:
- name: pinnace-admin
  user:
    client-certificate-data: %s
    client-key-data: %s
`

// Kubeconfig returns a self-contained kubeconfig for the administrator.
func (c *Cluster) Kubeconfig() []byte { return c.kubeconfigFor(c.admin) }

func (c *Cluster) kubeconfigFor(credentials pki.Credentials) []byte {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Appendf(nil, kubeconfigTemplate, c.URL(), encode(c.authority.PEM), encode(credentials.Certificate), encode(credentials.Key))
}

// KeepKubeconfig writes a kubeconfig for the administrator, and a new one each month, long before its certificate
// expires.
func (c *Cluster) KeepKubeconfig(path string) error {
	const month = 30 * 24 * time.Hour
	var renewals *queue.Queue[string]
	renewals = queue.New(c.queues.RealTime(), "kubeconfig", 1, func(context.Context, string) error {
		renewals.AddAfter(path, month)
		credentials, err := c.authority.IssueClient(adminUser, user.SystemPrivilegedGroup)
		if err != nil {
			return err
		}
		return durable.WriteFile(path, c.kubeconfigFor(credentials))
	})
	renewals.AddAfter(path, month)
	return durable.WriteFile(path, c.Kubeconfig())
}
