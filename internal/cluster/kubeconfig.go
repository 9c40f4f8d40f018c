package cluster

import (
	"encoding/base64"
	"fmt"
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
func (c *Cluster) Kubeconfig() []byte {
	encode := base64.StdEncoding.EncodeToString
	return fmt.Appendf(nil, kubeconfigTemplate, c.URL(), encode(c.authority.PEM), encode(c.admin.Certificate), encode(c.admin.Key))
}
