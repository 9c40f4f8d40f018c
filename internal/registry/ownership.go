package registry

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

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

// track makes the writer the owner of the fields in which obj differs from live, which is nil on create.
func (r *Registry) track(w *Write, obj, live object.Object) error {
	manager, err := r.fieldManager(w.Target)
	if err != nil {
		return err
	}
	kind := w.BodyKind()
	if live == nil {
		live = kind.New()
	}
	name := kind.GroupVersionKind()
	tracked := manager.UpdateNoErrors(object.WithKind(live, name), object.WithKind(obj, name), w.Manager)
	obj.SetManagedFields(tracked.(object.Object).GetManagedFields())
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
