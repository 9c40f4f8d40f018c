package registry

import (
	"crypto/sha256"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

func (r *Registry) fieldManager(t Target) (*managedfields.FieldManager, error) {
	kind := t.BodyKind()
	var ignored map[fieldpath.APIVersion]fieldpath.Filter
	if readOnly := t.rules().ReadOnly; kind == t.Kind && len(readOnly) > 0 {
		set := fieldpath.NewSet()
		for _, dotted := range readOnly {
			var path fieldpath.Path
			for name := range strings.SplitSeq(dotted, ".") {
				path = append(path, fieldpath.FieldNameElement(name))
			}
			set.Insert(path)
		}
		ignored = map[fieldpath.APIVersion]fieldpath.Filter{fieldpath.APIVersion(kind.GroupVersion.String()): fieldpath.NewExcludeSetFilter(set)}
	}
	s := scheme{r, kind}
	if kind.Custom == nil {
		return managedfields.NewDefaultFieldManager(r.typeConverter, s, s, s, kind.GroupVersionKind(), kind.GroupVersion, t.Subresource, ignored)
	}
	converter, err := kind.Custom.TypeConverter()
	if err != nil {
		return nil, err
	}
	return managedfields.NewDefaultCRDFieldManager(converter, s, s, s, kind.GroupVersionKind(), kind.GroupVersion, t.Subresource, ignored)
}

// track makes the writer the owner of the fields in which obj differs from live, which is nil on create. This is the
// costliest step of a write, so new objects that are alike but for their names share one result.
func (r *Registry) track(w *Write, obj, live object.Object) error {
	if live != nil || w.Kind.Custom != nil || w.BodyKind().Transient || len(obj.GetManagedFields()) > 0 {
		return r.compareFields(w, obj, live)
	}
	nameless := object.Shallow(obj)
	nameless.SetName("")
	content, err := nameless.(codec.Message).Marshal()
	if err != nil {
		return err
	}
	key := template{kind: w.Kind, manager: w.Manager, content: sha256.Sum256(content)}
	known, found := r.templates.Get(key)
	if !found {
		if err := r.compareFields(w, nameless, nil); err != nil {
			return err
		}
		known = nameless.GetManagedFields()
		r.templates.Add(key, known)
	}
	var owners []metav1.ManagedFieldsEntry
	for _, entry := range known.([]metav1.ManagedFieldsEntry) {
		entry.Time, entry.FieldsV1 = new(metav1.Now()), entry.FieldsV1.DeepCopy()
		owners = append(owners, entry)
	}
	obj.SetManagedFields(owners)
	return nil
}

// rememberedTemplates is how many different new objects have their field sets kept.
const rememberedTemplates = 64

// template is all that a new object's field set depends on.
type template struct {
	kind    *kinds.Kind
	manager string
	content [sha256.Size]byte
}

func (r *Registry) compareFields(w *Write, obj, live object.Object) error {
	manager, err := r.fieldManager(w.Target)
	if err != nil {
		return err
	}
	kind := w.BodyKind()
	if live == nil {
		live = kind.New()
	}
	before, after := object.WithKind(live, kind.GroupVersionKind()), object.WithKind(obj, kind.GroupVersionKind())
	// What the route cannot change is left out of the result anyway. Another version might need it to convert.
	if kind == w.Kind && kind.Custom == nil && len(r.Catalog().Versions(kind)) == 1 {
		kinds.ClearReadOnly(w.rules().ReadOnly, before)
		kinds.ClearReadOnly(w.rules().ReadOnly, after)
	}
	obj.SetManagedFields(manager.UpdateNoErrors(before, after, w.Manager).(object.Object).GetManagedFields())
	return nil
}

// sameOwnership reports whether two lists of managed fields differ in nothing but their times.
func sameOwnership(a, b []metav1.ManagedFieldsEntry) bool {
	if len(a) != len(b) {
		return false
	}
	for _, one := range a {
		if !slices.ContainsFunc(b, func(other metav1.ManagedFieldsEntry) bool {
			return one.Manager == other.Manager && one.Operation == other.Operation && one.APIVersion == other.APIVersion &&
				one.Subresource == other.Subresource && sameFields(one.FieldsV1, other.FieldsV1)
		}) {
			return false
		}
	}
	return true
}

func sameFields(a, b *metav1.FieldsV1) bool {
	return a == b || a != nil && b != nil && a.Equal(*b)
}
