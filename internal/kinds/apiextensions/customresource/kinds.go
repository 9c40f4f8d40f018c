// Package customresource turns a CustomResourceDefinition into kinds. Making them is cheap: a version's schema stays
// packed, and its validators unbuilt, until an object needs them.
package customresource

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	kubeversion "k8s.io/apimachinery/pkg/version"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/apiextensions"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

type custom = *unstructured.Unstructured

// Config describes a custom resource.
type Config struct {
	Release *release.Release
	// Definition is valid, and in its stored form.
	Definition *apiextensions.Definition
	// Names are those to serve. They lag behind the definition's while it asks for one that is taken.
	Names apiextensionsv1.CustomResourceDefinitionNames
	// Webhook gives the client of the conversion webhook. It is called only for a definition that has one.
	Webhook func() (runtime.ObjectConvertor, error)
	// Removed ends the kinds' watches when it is closed.
	Removed <-chan struct{}
	Native  Native
}

// resource is what the versions of a custom resource share.
type resource struct {
	Config
	versions      []*version // the preferred one first
	storage       *version
	typeConverter func() (managedfields.TypeConverter, error)
}

// Kinds returns the served versions, the preferred one first, and the storage version, which need not be served.
func Kinds(config Config) (served []*kinds.Kind, storage *kinds.Kind) {
	r := &resource{Config: config}
	r.typeConverter = sync.OnceValues(r.newTypeConverter)
	for i := range config.Definition.Spec.Versions {
		r.versions = append(r.versions, newVersion(r, &config.Definition.Spec.Versions[i]))
	}
	slices.SortFunc(r.versions, func(a, b *version) int { return kubeversion.CompareKubeAwareVersionStrings(b.Name, a.Name) })
	all := make([]*kinds.Kind, len(r.versions))
	for i, v := range r.versions {
		kind := v.kind()
		all[i], kind.Custom.Versions = kind, all
		if v.Served {
			served = append(served, kind)
		}
		if v.Storage {
			r.storage, storage = v, kind
		}
	}
	return served, storage
}

func (r *resource) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.Definition.Spec.Group, Resource: r.Definition.Spec.Names.Plural}
}

func (v *version) kind() *kinds.Kind {
	spec := kinds.Spec[custom]{
		Info: v.info(),
		New: func() custom {
			obj := &unstructured.Unstructured{}
			obj.SetGroupVersionKind(v.groupVersionKind())
			return obj
		},
		Default:     func(_ *release.Release, obj custom) { v.applyDefaults(obj) },
		Prune:       v.prune,
		Rules:       v.resource.Native.around(kinds.Rules[custom]{Validate: v.validate, Warn: warnOfFinalizers}),
		SpecChanged: v.specChanged,
		Scale:       v.scale(),
		Columns:     v.columns(),
		Fields:      map[string]func(custom) string{},
	}
	if v.hasStatus() {
		spec.ReadOnly, spec.Prepare = []string{"status"}, dropInitialStatus
		spec.Subresources = map[string]kinds.Rules[custom]{"status": {ReadOnly: []string{"spec"}, Prepare: keepAllButStatus, Validate: v.validateStatus}}
	}
	for _, selectable := range v.SelectableFields {
		spec.Fields[strings.TrimPrefix(selectable.JSONPath, ".")] = func(obj custom) string {
			if value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, steps(selectable.JSONPath)...); value != nil {
				return fmt.Sprint(value)
			}
			return ""
		}
	}
	return kinds.Define(spec)
}

// steps splits a plain JSON path such as .spec.replicas.
func steps(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

func (v *version) info() kinds.Info {
	r, d := v.resource, v.resource.Definition
	info := kinds.Info{
		GroupVersion: v.groupVersion, Name: r.Names.Kind, ListName: r.Names.ListKind, Resource: r.Names.Plural,
		Singular: r.Names.Singular, ShortNames: r.Names.ShortNames, Categories: r.Names.Categories,
		Namespaced: d.Spec.Scope == apiextensionsv1.NamespaceScoped, Deprecation: v.deprecation(), RequireVersion: true,
		Storage: &kinds.Storage{Resource: r.groupResource(), To: r.toStored, From: v.fromStored},
		Custom: &kinds.Custom{
			TypeConverter: r.typeConverter, Schema: v.publish, Removed: r.Removed,
			Revision: fmt.Sprintf("%s/%d", d.UID, d.Generation),
		},
	}
	if d.DeletionTimestamp != nil {
		refusal := apierrors.NewMethodNotSupported(r.groupResource(), "create")
		refusal.ErrStatus.Message = "create not allowed while custom resource definition is terminating"
		info.Custom.RefuseCreate = refusal
	}
	return info
}

func (v *version) deprecation() string {
	switch {
	case !v.Deprecated:
		return ""
	case v.DeprecationWarning != nil:
		return *v.DeprecationWarning
	}
	kind := v.resource.Names.Kind
	text := fmt.Sprintf("%s %s is deprecated", v.groupVersion, kind)
	for _, newer := range v.resource.versions[:slices.Index(v.resource.versions, v)] {
		if newer.Served && !newer.Deprecated {
			return fmt.Sprintf("%s; use %s %s", text, newer.groupVersion, kind)
		}
	}
	return text
}

func (v *version) hasStatus() bool { return v.Subresources != nil && v.Subresources.Status != nil }

func dropInitialStatus(_ *kinds.Request, obj, old custom) {
	if old == nil {
		delete(obj.Object, "status")
	}
}

func keepAllButStatus(_ *kinds.Request, obj, old custom) {
	status, hasStatus := obj.Object["status"]
	owners := obj.GetManagedFields()
	obj.Object = object.Copy(old).(custom).Object
	obj.SetManagedFields(owners)
	if delete(obj.Object, "status"); hasStatus {
		obj.Object["status"] = status
	}
}

// specChanged counts all but the metadata, and the status only where it is no subresource.
func (v *version) specChanged(obj, old custom) bool {
	counted := func(o custom) map[string]any {
		content := maps.Clone(o.Object)
		if delete(content, "metadata"); v.hasStatus() {
			delete(content, "status")
		}
		return content
	}
	return !apiequality.Semantic.DeepEqual(counted(obj), counted(old))
}
