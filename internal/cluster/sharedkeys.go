package cluster

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pinnace-k8s/pinnace/internal/durable"
	"github.com/pinnace-k8s/pinnace/internal/store/etcd"
)

// shortestSecret keeps out passwords, which whoever reads etcd could guess at leisure.
const shortestSecret = 32

// sharedKeyFiles are the files of the key folder that all servers have in common.
var sharedKeyFiles = []string{"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "sa.key"}

// shareKeys makes the key folder hold the cluster's keys. Those of the first server become the cluster's.
func (c *Cluster) shareKeys(ctx context.Context) error {
	secret, err := c.readSecret()
	if err != nil {
		return err
	}
	own, err := c.readKeyFiles()
	if err != nil {
		return err
	}
	shared, err := c.etcd.Keys(ctx, secret)
	if err == nil && shared == nil {
		shared, err = c.offerKeys(ctx, secret)
	}
	if errors.Is(err, etcd.ErrWrongSecret) {
		return fmt.Errorf("%w than the one in %s, or that file is missing: copy there the secret of the first server (its pki/cluster.secret, or its --cluster-secret-file), or choose another --etcd-prefix for another cluster", err, c.secretFile())
	} else if err != nil {
		return err
	}
	return c.installKeys(shared, own)
}

func (c *Cluster) secretFile() string {
	return cmp.Or(c.config.ClusterSecretFile, filepath.Join(c.keyFolder(), "cluster.secret"))
}

// readSecret returns nil if none was given, and none has been made.
func (c *Cluster) readSecret() ([]byte, error) {
	secret, err := os.ReadFile(c.secretFile())
	if errors.Is(err, fs.ErrNotExist) && c.config.ClusterSecretFile == "" {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the cluster's secret: %w; --cluster-secret-file must name a file, the same for all servers", err)
	}
	if secret = bytes.TrimSpace(secret); len(secret) < shortestSecret {
		return nil, fmt.Errorf("the secret in %s has under %d characters: make one with `openssl rand -hex 32`", c.secretFile(), shortestSecret)
	}
	return secret, nil
}

// offerKeys returns the keys that won, since other servers may be starting too.
func (c *Cluster) offerKeys(ctx context.Context, secret []byte) (etcd.Keys, error) {
	var makers errgroup.Group
	c.loadKeys(&makers)
	if err := makers.Wait(); err != nil {
		return nil, err
	}
	if secret == nil {
		secret = []byte(rand.Text() + rand.Text())
		if err := durable.WriteFile(c.secretFile(), append(secret, '\n')); err != nil {
			return nil, err
		}
		c.note(fmt.Sprintf("further servers need the secret in %s: give each a copy with --cluster-secret-file", c.secretFile()))
	}
	keys, err := c.readKeyFiles()
	if err != nil {
		return nil, err
	}
	if err := c.etcd.OfferKeys(ctx, secret, keys); err != nil {
		return nil, err
	}
	return c.etcd.Keys(ctx, secret)
}

func (c *Cluster) readKeyFiles() (etcd.Keys, error) {
	keys := etcd.Keys{}
	for _, name := range sharedKeyFiles {
		data, err := os.ReadFile(filepath.Join(c.keyFolder(), name))
		if err == nil {
			keys[name] = data
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return keys, nil
}

// installKeys keeps a copy of each different key that the folder held before this start.
func (c *Cluster) installKeys(shared, own etcd.Keys) error {
	if err := os.MkdirAll(c.keyFolder(), 0o700); err != nil {
		return err
	}
	for _, name := range sharedKeyFiles {
		path := filepath.Join(c.keyFolder(), name)
		if bytes.Equal(own[name], shared[name]) {
			continue
		}
		if own[name] != nil {
			aside := fmt.Sprintf("%s.replaced-%d", path, time.Now().Unix())
			if err := durable.Rename(path, aside); err != nil {
				return err
			}
			c.note(fmt.Sprintf("the cluster in etcd has another %s, which is used from now on; this folder's is kept as %s", name, aside))
		}
		if err := durable.WriteFile(path, shared[name]); err != nil {
			return err
		}
	}
	return nil
}
