package cluster

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/admission"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/proxy"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/client/local"
	"github.com/pinnace-k8s/pinnace/internal/kinds/builtin"
	"github.com/pinnace-k8s/pinnace/internal/openapi"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/registry"
	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/bolt"
	"github.com/pinnace-k8s/pinnace/internal/store/encryption"
	"github.com/pinnace-k8s/pinnace/internal/store/snapshotfile"
)

func (c *Cluster) openStore(ctx context.Context) (err error) {
	if c.encryption, err = encryption.ReadConfig(c.config.EncryptionConfigFile); err != nil {
		return err
	}
	c.onClose(func() error {
		if c.store == nil {
			return nil
		}
		return c.store.Close()
	})
	if c.origin != nil {
		c.store = c.origin.contents.Open(c.storeOptions)
		return nil
	}
	restored, err := c.pendingRestore()
	if err != nil {
		return err
	}
	if err := c.loadStore(ctx, restored); err != nil {
		return err
	}
	if restored != nil {
		err = c.finishRestore(restored)
	} else {
		err = c.reloadAtStoredVersion(ctx)
	}
	if err != nil {
		return err
	}
	if lost := c.store.UnreadablePaths(schema.GroupResource{}, ""); len(lost) > 0 {
		c.note(fmt.Sprintf("some objects cannot be read, and are left out of snapshots: %s is the first of %d. Listing their resource names them.", lost[0], len(lost)))
	}
	return c.recordVersion()
}

func (c *Cluster) setStoreOptions() {
	all := builtin.Kinds()
	c.storeOptions = store.Options{New: registry.StoredTypes(all), Adopt: registry.Adopt(c.release, all), Now: c.config.Clock.Now}
	c.storeOptions.KeepUnreadable = c.release.Enabled("AllowUnsafeMalformedObjectDeletion")
}

func (c *Cluster) loadStore(ctx context.Context, restored *snapshotfile.Snapshot) (err error) {
	if c.etcd != nil {
		c.store, err = c.openOnEtcd(ctx, restored)
	} else {
		c.store, err = c.openAlone(restored)
	}
	return err
}

// reloadAtStoredVersion loads the objects again if they were fitted to another version than the one that they name.
func (c *Cluster) reloadAtStoredVersion(ctx context.Context) error {
	version, err := c.versionFor(c.store)
	if err != nil {
		return err
	}
	if changed, err := c.serveVersion(version); err != nil || !changed {
		return err
	}
	if err := c.store.Close(); err != nil {
		return err
	}
	return c.loadStore(ctx, nil)
}

func (c *Cluster) openAlone(restored *snapshotfile.Snapshot) (_ *store.Store, err error) {
	options := c.storeOptions
	if options.Backend, err = c.openBackend(restored); err != nil {
		return nil, err
	}
	return store.Open(options)
}

// openBackend first replaces all objects with those of the snapshot, if there is one.
func (c *Cluster) openBackend(restored *snapshotfile.Snapshot) (store.Backend, error) {
	if c.config.Store == StoreDisk {
		if restored != nil {
			if err := c.restoreToDisk(restored); err != nil {
				return nil, err
			}
		}
		backend, err := bolt.Open(c.config.Dir.Store())
		if err != nil {
			return nil, err
		}
		return encryption.Wrap(backend, c.encryption), nil
	}
	if c.config.EncryptionConfigFile != "" {
		c.note("--encryption-provider-config applies only to snapshots, because --store memory writes no objects to disk.")
	}
	switch {
	case restored != nil:
		restored.Renumber(0)
		return c.decrypted(restored)
	case c.config.carried != nil:
		return c.config.carried(), nil
	}
	return store.InMemory(nil, 1), nil
}

func (c *Cluster) openRegistry(ctx context.Context) error {
	c.setStoreOptions()
	if err := c.openStore(ctx); err != nil {
		return err
	}
	c.registry = registry.New(registry.Config{
		Store: c.store, Settings: c.settings, Clock: c.config.Clock, Kinds: builtin.Kinds(), TypeConverter: openapi.TypeConverter(c.release),
	})
	for _, resource := range c.release.Resources() {
		if c.registry.Catalog().ByResource(resource) == nil {
			c.note("--runtime-config turns on " + resource.GroupVersion().String() + "/" + resource.Resource + ", which Pinnace does not serve.")
		}
	}
	for _, gate := range c.release.IgnoredGates(c.config.Release) {
		c.note("--feature-gates sets " + gate + ", which has no effect in Pinnace.")
	}
	c.client = local.NewAudited(c.registry, client.ServerIdentity(), c.auditor)
	return c.whenLeading(ctx, func(ctx context.Context, _ client.Interface, queues *queue.Group) error {
		c.registry.ExpireAfter(ctx, queues, c.config.EventTTL)
		return nil
	})
}

func (c *Cluster) setUpAdmission(context.Context) error {
	chain, err := admission.NewChain(admission.Config{
		Client: c.client, Release: c.release, Enable: c.config.EnableAdmission, Disable: c.config.DisableAdmission,
		Authorizer: c.api.Authorizer, Clock: c.config.Clock, Services: proxy.ServiceResolver{Client: c.client},
		Serving: c.serving.Load, ResourceOf: c.servedKinds().ResourceOf, VerticalAutoscaling: c.scalesVertically(),
	})
	if err == nil {
		c.registry.SetAdmission(chain)
	}
	return err
}
