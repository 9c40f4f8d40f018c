package cluster

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"

	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/durable"
)

// The routes that change the cluster's certificate authority, on POST. Each server follows at its next start. Both can
// be repeated, so that a command that was cut short can be run again.
const (
	RotatePath = "/pinnace/ca/rotate"
	RetirePath = "/pinnace/ca/retire"
)

// storedAuthority is the one that the next start will use.
func (c *Cluster) storedAuthority(ctx context.Context) (*pki.Authority, error) {
	if c.etcd != nil {
		if err := c.shareKeys(ctx); err != nil {
			return nil, err
		}
	}
	return pki.LoadAuthority(c.keyFolder(), "ca")
}

func (c *Cluster) rotateAuthority(r *http.Request) (any, error) {
	current, err := c.storedAuthority(r.Context())
	if err != nil || current.Rotating() {
		return nil, err
	}
	next, err := current.Successor()
	if err != nil {
		return nil, err
	}
	return nil, c.storeAuthority(r.Context(), next)
}

func (c *Cluster) retireAuthority(r *http.Request) (any, error) {
	current, err := c.storedAuthority(r.Context())
	if err != nil {
		return nil, err
	}
	if !current.Certificate.Equal(c.authority.Certificate) {
		return nil, errors.New("this server still signs with the old authority: run `pinnace ca rotate` again first")
	}
	return nil, c.storeAuthority(r.Context(), pki.Credentials{Certificate: current.Alone()})
}

// storeAuthority keeps the present key if it is given none.
func (c *Cluster) storeAuthority(ctx context.Context, files pki.Credentials) error {
	if c.etcd != nil {
		return c.shareAuthority(ctx, files)
	}
	if err := durable.WriteFile(filepath.Join(c.keyFolder(), "ca.crt"), files.Certificate); err != nil || files.Key == nil {
		return err
	}
	return durable.WriteFile(filepath.Join(c.keyFolder(), "ca.key"), files.Key)
}

func (c *Cluster) shareAuthority(ctx context.Context, files pki.Credentials) error {
	secret, err := c.readSecret()
	if err != nil {
		return err
	}
	shared, err := c.readKeyFiles()
	if err != nil {
		return err
	}
	if shared["ca.crt"] = files.Certificate; files.Key != nil {
		shared["ca.key"] = files.Key
	}
	return c.etcd.ReplaceKeys(ctx, secret, shared)
}
