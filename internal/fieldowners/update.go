// Package fieldowners works out an object's managedFields after an ordinary write, several times as fast as the
// library's field manager, which converts, validates and encodes everything each time. It gives the same result or
// none: the library is left with apply, other API versions, repeated list keys and anything malformed.
package fieldowners

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

const (
	// maxOwners is the number of writers past which the library folds the oldest into one.
	maxOwners = 10
	// Together these bound the memory of the parsed sets.
	rememberedSets    = 64
	maxRememberedText = 8 << 10
)

// ownerless are the fields that nobody gets to own.
var ownerless = func() *fieldpath.Set {
	set := fieldpath.NewSet(fieldpath.MakePathOrDie("apiVersion"), fieldpath.MakePathOrDie("kind"), fieldpath.MakePathOrDie("metadata"))
	for _, name := range []string{"clusterName", "creationTimestamp", "generation", "managedFields", "name", "namespace", "resourceVersion", "selfLink", "uid"} {
		set.Insert(fieldpath.MakePathOrDie("metadata", name))
	}
	return set
}()

// Tracker is safe for concurrent use.
type Tracker struct{ parsed *lru.Cache }

// NewTracker returns a tracker that remembers the field sets that it has met last.
func NewTracker() *Tracker { return &Tracker{parsed: lru.New(rememberedSets)} }

// Write is one change of an object.
type Write struct {
	// Type is any value of the object's kind.
	Type *typed.TypedValue
	// Before and After are pointers to structs, or unstructured content. Neither has managedFields.
	Before, After any
	Owners        []metav1.ManagedFieldsEntry // before the write
	Writer        metav1.ManagedFieldsEntry   // without its fields
	Ignored       fieldpath.Filter            // may be nil
}

// Update returns the owners after a write, or false if that needs the library. They share nothing with those before.
func (t *Tracker) Update(w Write) (owners []metav1.ManagedFieldsEntry, done bool) {
	if len(w.Owners) >= maxOwners {
		return nil, false
	}
	c := comparison{schema: w.Type.Schema(), path: make(fieldpath.Path, 0, 8), written: fieldpath.NewSet(), removed: fieldpath.NewSet()}
	if c.compare(w.Type.TypeRef(), sideOf(reflect.ValueOf(w.Before)), sideOf(reflect.ValueOf(w.After))); c.unusual {
		return nil, false
	}
	if w.Ignored != nil {
		c.written, c.removed = w.Ignored.Filter(c.written), w.Ignored.Filter(c.removed)
	}
	lost, gained := c.written.Union(c.removed), c.written.Difference(ownerless)

	before := w.Owners
	if !gained.Empty() && !slices.ContainsFunc(before, sameOwnerAs(w.Writer)) {
		before = append(slices.Clip(before), w.Writer)
	}
	for i, owner := range before {
		had, err := t.parse(w.Type, owner.FieldsV1)
		if err != nil || !ordinary(owner, w.Writer.APIVersion) || slices.ContainsFunc(before[:i], sameOwnerAs(owner)) {
			return nil, false
		}
		has := had.set
		if !has.Intersection(lost).Empty() {
			has = has.Difference(lost)
		}
		if !gained.Empty() && sameOwnerAs(w.Writer)(owner) {
			has, owner.Time = has.Union(gained), w.Writer.Time
		}
		if has.Empty() {
			continue
		}
		if has != had.set && !has.Equals(had.set) {
			if had, err = t.encode(w.Type, has); err != nil {
				return nil, false
			}
		}
		owner.Time, owner.FieldsV1 = owner.Time.DeepCopy(), metav1.NewFieldsV1(had.text)
		owners = append(owners, owner)
	}
	slices.SortFunc(owners, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(cmp.Compare(a.Operation, b.Operation), cmp.Compare(seconds(a.Time), seconds(b.Time)),
			cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.Subresource, b.Subresource))
	})
	return owners, true
}

func ordinary(owner metav1.ManagedFieldsEntry, apiVersion string) bool {
	return owner.APIVersion == apiVersion && owner.FieldsType == "FieldsV1" &&
		(owner.Operation == metav1.ManagedFieldsOperationUpdate || owner.Operation == metav1.ManagedFieldsOperationApply)
}

func sameOwnerAs(a metav1.ManagedFieldsEntry) func(metav1.ManagedFieldsEntry) bool {
	return func(b metav1.ManagedFieldsEntry) bool {
		return a.Manager == b.Manager && a.Operation == b.Operation && a.Subresource == b.Subresource
	}
}

func seconds(t *metav1.Time) int64 {
	if t == nil {
		return 0
	}
	return t.Unix()
}

// fields is a set that fits the present schema, and its text. Neither is changed.
type fields struct {
	set  *fieldpath.Set
	text string
}

type parsedKey struct {
	schema *schema.Schema
	of     string
	text   string
}

func keyFor(of *typed.TypedValue, text string) parsedKey {
	return parsedKey{of.Schema(), *of.TypeRef().NamedType, text}
}

func (t *Tracker) parse(of *typed.TypedValue, stored *metav1.FieldsV1) (fields, error) {
	set := fieldpath.NewSet()
	if stored == nil {
		return fields{set: set}, nil
	}
	key := keyFor(of, stored.GetRawString())
	if known, found := t.parsed.Get(key); found {
		return known.(fields), nil
	}
	if err := set.FromJSON(stored.GetRawReader()); err != nil {
		return fields{}, err
	}
	refitted, err := typed.ReconcileFieldSetWithSchema(set, of)
	if err != nil {
		return fields{}, err
	}
	f, err := t.encode(of, cmp.Or(refitted, set))
	if err == nil && f.text != key.text && len(key.text) <= maxRememberedText { // a custom resource has them in another order
		t.parsed.Add(key, f)
	}
	return f, err
}

func (t *Tracker) encode(of *typed.TypedValue, set *fieldpath.Set) (fields, error) {
	var text bytes.Buffer
	if err := set.ToJSONStream(&text); err != nil {
		return fields{}, err
	}
	f := fields{set, text.String()}
	if len(f.text) <= maxRememberedText {
		t.parsed.Add(keyFor(of, f.text), f)
	}
	return f, nil
}
