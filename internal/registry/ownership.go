package registry

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/fieldowners"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// ignoredFields is nil unless the route has fields that it cannot change.
func ignoredFields(t Target) fieldpath.Filter {
	readOnly := t.rules().ReadOnly
	if t.BodyKind() != t.Kind || len(readOnly) == 0 {
		return nil
	}
	set := fieldpath.NewSet()
	for _, dotted := range readOnly {
		var path fieldpath.Path
		for name := range strings.SplitSeq(dotted, ".") {
			path = append(path, fieldpath.FieldNameElement(name))
		}
		set.Insert(path)
	}
	return fieldpath.NewExcludeSetFilter(set)
}

func (r *Registry) typeConverterOf(kind *kinds.Kind) (managedfields.TypeConverter, error) {
	if kind.Custom != nil {
		return kind.Custom.TypeConverter()
	}
	return r.typeConverter, nil
}

func (r *Registry) fieldManager(t Target) (*managedfields.FieldManager, error) {
	kind := t.BodyKind()
	converter, err := r.typeConverterOf(kind)
	if err != nil {
		return nil, err
	}
	var ignored map[fieldpath.APIVersion]fieldpath.Filter
	if filter := ignoredFields(t); filter != nil {
		ignored = map[fieldpath.APIVersion]fieldpath.Filter{fieldpath.APIVersion(kind.GroupVersion.String()): filter}
	}
	s, newManager := scheme{r, kind}, managedfields.NewDefaultFieldManager
	if kind.Custom != nil {
		newManager = managedfields.NewDefaultCRDFieldManager
	}
	return newManager(converter, s, s, s, kind.GroupVersionKind(), kind.GroupVersion, t.Subresource, ignored)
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
	quick, done := r.ownersQuickly(w, before, after)
	if done {
		if obj.SetManagedFields(quick); !store.ChecksInvariants {
			return nil
		}
	}
	manager, err := r.fieldManager(w.Target)
	if err != nil {
		return err
	}
	tracked, err := manager.Update(before, after, w.Manager)
	if err != nil { // the object does not fit its schema, which validation will say
		obj.SetManagedFields(object.Copy(live).GetManagedFields())
		return nil
	}
	owners := tracked.(object.Object).GetManagedFields()
	if done && !sameOwnership(obj.GetManagedFields(), owners) {
		panic(fmt.Sprintf("the owners of %s %s should be\n%v\nbut were taken to be\n%v", kind.Name, obj.GetName(), owners, quick))
	}
	obj.SetManagedFields(owners)
	return nil
}

// ownersQuickly gives way to the library where a client has sent owners of its own, or the object has lost its.
func (r *Registry) ownersQuickly(w *Write, before, after object.Object) (_ []metav1.ManagedFieldsEntry, done bool) {
	kind, owners := w.BodyKind(), before.GetManagedFields()
	if sent := after.GetManagedFields(); w.Subresource == "" && sent != nil {
		if len(sent) == 0 || !sameOwnership(sent, owners) {
			return nil, false
		}
		owners = sent
	}
	converter, err := r.typeConverterOf(kind)
	if err != nil || len(owners) == 0 && before.GetUID() != "" {
		return nil, false
	}
	empty := &unstructured.Unstructured{}
	empty.SetGroupVersionKind(kind.GroupVersionKind())
	kindType, err := converter.ObjectToTyped(empty)
	if err != nil {
		return nil, false
	}
	content := func(obj object.Object) any {
		obj = object.Shallow(obj)
		obj.SetManagedFields(nil)
		return release.JSONForm(obj)
	}
	return r.owners.Update(fieldowners.Write{
		Type: kindType, Before: content(before), After: content(after), Owners: owners, Ignored: ignoredFields(w.Target),
		Writer: metav1.ManagedFieldsEntry{
			Manager: cmp.Or(w.Manager, "unknown"), Operation: metav1.ManagedFieldsOperationUpdate, Time: new(metav1.Now()),
			APIVersion: kind.GroupVersion.String(), Subresource: w.Subresource, FieldsType: "FieldsV1",
		},
	})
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
