package cluster

import (
	"context"

	"github.com/pinnace-k8s/pinnace/internal/admission"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/proxy"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/client/local"
	"github.com/pinnace-k8s/pinnace/internal/kinds/builtin"
	"github.com/pinnace-k8s/pinnace/internal/openapi"
	"github.com/pinnace-k8s/pinnace/internal/registry"
	"github.com/pinnace-k8s/pinnace/internal/store"
	"github.com/pinnace-k8s/pinnace/internal/store/bolt"
	"github.com/pinnace-k8s/pinnace/internal/store/encryption"
)

func (c *Cluster) openRegistry(ctx context.Context) error {
	all := builtin.Kinds()
	options := store.Options{New: registry.StoredTypes(all), Now: c.config.Clock.Now}
	keys, err := encryption.ReadConfig(c.config.EncryptionConfigFile)
	if err != nil {
		return err
	}
	if c.config.Store == StoreDisk {
		backend, err := bolt.Open(c.config.Dir.Store())
		if err != nil {
			return err
		}
		options.Backend = encryption.Wrap(backend, keys)
	} else if c.config.EncryptionConfigFile != "" {
		c.note("--encryption-provider-config has no effect, because --store memory writes no objects to disk.")
	}
	objects, err := store.Open(options)
	if err != nil {
		return err
	}
	c.store = objects
	c.onClose(objects.Close)
	c.registry = registry.New(registry.Config{
		Store: objects, Settings: c.settings, Clock: c.config.Clock, Kinds: all, TypeConverter: openapi.TypeConverter(c.release),
	})
	for _, resource := range c.release.Resources() {
		if c.registry.Catalog().ByResource(resource) == nil {
			c.note("--runtime-config turns on " + resource.GroupVersion().String() + "/" + resource.Resource + ", which Pinnace does not serve.")
		}
	}
	for _, gate := range c.release.IgnoredGates(c.config.Release) {
		c.note("--feature-gates sets " + gate + ", which has no effect in Pinnace.")
	}
	c.registry.ExpireAfter(ctx, c.queues, c.config.EventTTL)
	c.client = local.NewAudited(c.registry, client.ServerIdentity(), c.auditor)
	return nil
}

func (c *Cluster) setUpAdmission(context.Context) error {
	chain, err := admission.NewChain(admission.Config{
		Client: c.client, Release: c.release, Enable: c.config.EnableAdmission, Disable: c.config.DisableAdmission,
		Authorizer: c.api.Authorizer, Clock: c.config.Clock, Services: proxy.ServiceResolver{Client: c.client},
		Serving: c.serving.Load, ResourceOf: c.servedKinds().ResourceOf,
	})
	if err == nil {
		c.registry.SetAdmission(chain)
	}
	return err
}
