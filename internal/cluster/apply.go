package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/manifest"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

const (
	applyManager = "pinnace"
	// definitionWait bounds the wait for the kind of a CustomResourceDefinition that was just applied.
	definitionWait = 5 * time.Second
)

// Objects that others need go first. Those that could refuse others before their own pods run go last.
var applyOrder = map[string]int{
	"Namespace": -3, "CustomResourceDefinition": -2,
	"ServiceAccount": -1, "PriorityClass": -1, "RuntimeClass": -1, "StorageClass": -1, "IngressClass": -1, "LimitRange": -1, "ResourceQuota": -1,
	"APIService": 1, "MutatingWebhookConfiguration": 1, "ValidatingWebhookConfiguration": 1,
}

func (c *Cluster) readManifests(context.Context) (err error) {
	if c.manifests, err = manifest.Read(c.config.Apply); err != nil {
		return fmt.Errorf("--apply: %w", err)
	}
	if len(c.config.Apply) > 0 && len(c.manifests) == 0 {
		c.note(fmt.Sprintf("--apply found no Kubernetes objects in %v", c.config.Apply))
	}
	slices.SortStableFunc(c.manifests, func(a, b manifest.Document) int {
		return cmp.Compare(applyOrder[a.Object.GetKind()], applyOrder[b.Object.GetKind()])
	})
	return nil
}

func (c *Cluster) applyManifests(ctx context.Context) error {
	ctx = request.WithUser(ctx, &user.DefaultInfo{Name: adminUser, Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}})
	var patience time.Duration
	for _, document := range c.manifests {
		obj := document.Object
		if err := c.apply(warning.WithWarningRecorder(ctx, applyWarnings{c, document.Place()}), document, patience); err != nil {
			return fmt.Errorf("--apply: %s: %s %q: %w", document.Place(), obj.GetKind(), obj.GetName(), err)
		}
		if obj.GetKind() == "CustomResourceDefinition" {
			patience = definitionWait
		}
	}
	c.manifests = nil
	return nil
}

// apply uses server-side apply, so that starting again with the same files changes nothing.
func (c *Cluster) apply(ctx context.Context, document manifest.Document, patience time.Duration) error {
	obj := document.Object
	kind := c.awaitKind(ctx, obj.GroupVersionKind(), patience)
	if kind == nil || kind.Transient {
		return fmt.Errorf("this cluster stores no such kind in %s: check the spelling, or add its CustomResourceDefinition", obj.GetAPIVersion())
	}
	w := registry.Write{Target: registry.Target{Kind: kind, Name: obj.GetName()}, Manager: applyManager, FieldValidation: metav1.FieldValidationStrict}
	if kind.Namespaced {
		w.Namespace = cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault)
	}
	// An object that was exported from a cluster carries that cluster's bookkeeping.
	obj.SetManagedFields(nil)
	obj.SetResourceVersion("")
	obj.SetUID("")
	obj.SetCreationTimestamp(metav1.Time{})
	data, err := json.Marshal(obj.Object)
	if err != nil {
		return err
	}
	decoded, err := c.registry.Decode(ctx, &w, runtime.ContentTypeJSON, data)
	if err != nil {
		return err
	}
	if w.Name == "" {
		_, err = c.registry.Create(ctx, w, decoded)
	} else {
		_, err = c.registry.Patch(ctx, w, types.ApplyYAMLPatchType, data, true)
	}
	return err
}

func (c *Cluster) awaitKind(ctx context.Context, name schema.GroupVersionKind, patience time.Duration) *kinds.Kind {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c.registry.SubscribeCatalog(ctx, func(catalog *registry.Catalog) {
		if catalog.ByKind(name) != nil {
			cancel()
		}
	})
	<-ctx.Done()
	return c.registry.Catalog().ByKind(name)
}

type applyWarnings struct {
	cluster *Cluster
	place   string
}

func (w applyWarnings) AddWarning(_, text string) { w.cluster.note(w.place + ": " + text) }
