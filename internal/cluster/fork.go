package cluster

import (
	"context"
	"crypto/ecdsa"

	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// keys are a cluster's secrets.
type keys struct {
	authority  *pki.Authority
	frontProxy *pki.Authority
	accountKey *ecdsa.PrivateKey
}

// origin is what a fork starts from. It keeps the keys, since objects hold tokens and certificates.
type origin struct {
	keys     keys
	contents *store.Contents
}

// Fork starts a cluster in memory with the objects that this one has now. Its config must name no folder.
func (c *Cluster) Fork(ctx context.Context, config Config) (*Cluster, error) {
	config.CRDs, config.Apply = nil, nil
	return start(ctx, config, &origin{keys: c.keys, contents: c.store.Contents()})
}
