package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/pinnace-k8s/pinnace/internal/manifest"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

const (
	applyManager = "pinnace"
	crdKind      = "CustomResourceDefinition"
	// definitionWait bounds the wait for the kind of a CustomResourceDefinition that was just applied.
	definitionWait = time.Minute
)

// Objects that others need go first. Those that could refuse others before their own pods run go last.
var applyOrder = map[string]int{
	"Namespace": -3, crdKind: -2,
	"ServiceAccount": -1, "PriorityClass": -1, "RuntimeClass": -1, "StorageClass": -1, "IngressClass": -1, "LimitRange": -1, "ResourceQuota": -1,
	"APIService": 1, "MutatingWebhookConfiguration": 1, "ValidatingWebhookConfiguration": 1,
}

func (c *Cluster) readManifests(context.Context) (err error) {
	if c.manifests, err = manifest.Read(c.config.Apply); err != nil {
		return fmt.Errorf("cannot read the manifests: %w", err)
	}
	if len(c.config.Apply) > 0 && len(c.manifests) == 0 {
		c.note(fmt.Sprintf("there are no Kubernetes objects to apply in %v", c.config.Apply))
	}
	crds, err := readKinds(c.config.CRDs, crdKind)
	c.manifests = append(crds, c.manifests...)
	slices.SortStableFunc(c.manifests, func(a, b manifest.Document) int {
		return cmp.Compare(applyOrder[a.Object.GetKind()], applyOrder[b.Object.GetKind()])
	})
	return err
}

// readKinds returns the objects of some kinds, of which any files that are named must have one.
func readKinds(paths []string, wanted ...string) ([]manifest.Document, error) {
	documents, err := manifest.Read(paths)
	documents = slices.DeleteFunc(documents, func(d manifest.Document) bool { return !slices.Contains(wanted, d.Object.GetKind()) })
	if err == nil && len(paths) > 0 && len(documents) == 0 {
		err = fmt.Errorf("there is no %s in %v: check the paths", strings.Join(wanted, " or "), paths)
	}
	return documents, err
}

func (c *Cluster) applyManifests(ctx context.Context) error {
	err := c.applyAll(ctx, c.manifests, c.note)
	c.manifests = nil
	return err
}

// applyAll returns once the kinds that the documents define are served.
func (c *Cluster) applyAll(ctx context.Context, documents []manifest.Document, warn func(string)) error {
	ctx = request.WithUser(ctx, &user.DefaultInfo{Name: adminUser, Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}})
	for _, document := range documents {
		obj := document.Object
		err := c.apply(warning.WithWarningRecorder(ctx, applyWarnings{warn, document.Place()}), document)
		if err == nil && obj.GetKind() == crdKind {
			err = c.awaitDefinition(ctx, obj.GetName())
		}
		if err != nil {
			return fmt.Errorf("cannot apply %s: %s %q: %w", document.Place(), obj.GetKind(), obj.GetName(), err)
		}
	}
	return nil
}

// apply uses server-side apply, so that starting again with the same files changes nothing.
func (c *Cluster) apply(ctx context.Context, document manifest.Document) error {
	obj := document.Object
	kind := c.registry.Catalog().ByKind(obj.GroupVersionKind())
	if kind == nil && document.InFolder && obj.Object["metadata"] == nil {
		warning.AddWarning(ctx, "", fmt.Sprintf("passed over a %s, which has no metadata and so looks like a config file", obj.GetKind()))
		return nil
	}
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

// awaitDefinition waits until a CustomResourceDefinition is established, or its names are refused.
func (c *Cluster) awaitDefinition(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, definitionWait)
	defer cancel()
	verdict := make(chan error, 1)
	c.registry.Subscribe(ctx, c.registry.Catalog().ByResource(definitions.GroupVersionResource), func(_, current object.Object) {
		if current == nil || current.GetName() != name || len(verdict) > 0 {
			return
		}
		d := current.(*apiextensionsv1.CustomResourceDefinition)
		if apihelpers.IsCRDConditionFalse(d, apiextensionsv1.NamesAccepted) {
			verdict <- fmt.Errorf("its names are not accepted: %s", apihelpers.FindCRDCondition(d, apiextensionsv1.NamesAccepted).Message)
		} else if apihelpers.IsCRDConditionTrue(d, apiextensionsv1.Established) {
			verdict <- nil
		}
	})
	select {
	case err := <-verdict:
		return err
	case <-ctx.Done():
		return fmt.Errorf("it is not established: %w", ctx.Err())
	}
}

type applyWarnings struct {
	warn  func(string)
	place string
}

func (w applyWarnings) AddWarning(_, text string) { w.warn(w.place + ": " + text) }
