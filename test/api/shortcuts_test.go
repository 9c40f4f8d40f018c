package api

import (
	"bytes"
	"encoding/json"
	"math/rand"
	"reflect"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"

	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/fieldowners"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/builtin"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/openapi"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const shortcutSeeds = 4

func unstructuredOf(t *testing.T, obj object.Object) object.Object {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		t.Fatal(err)
	}
	return &unstructured.Unstructured{Object: content}
}

// edited returns a copy in which some parts are emptied, and some are those of another random object.
func edited(kind *kinds.Kind, obj object.Object, chance *rand.Rand) object.Object {
	var blend func(v, other reflect.Value)
	blend = func(v, other reflect.Value) {
		switch roll := chance.Intn(20); {
		case !v.CanSet():
		case roll == 0:
			v.SetZero()
		case roll == 1:
			v.Set(other)
		case v.Kind() == reflect.Struct && v.NumField() > 0 && v.Field(0).CanSet():
			for i := range v.NumField() {
				blend(v.Field(i), other.Field(i))
			}
		case v.Kind() == reflect.Pointer && !v.IsNil() && !other.IsNil():
			blend(v.Elem(), other.Elem())
		case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
			for i := range min(v.Len(), other.Len()) {
				blend(v.Index(i), other.Index(i))
			}
		}
	}
	obj = object.Copy(obj)
	blend(reflect.ValueOf(obj).Elem(), reflect.ValueOf(randomObject(kind, chance.Int63())).Elem())
	return obj
}

func TestOwnJSONEncoderGivesTheStandardBytes(t *testing.T) {
	t.Parallel()
	for _, kind := range builtin.Kinds() {
		for seed := range int64(shortcutSeeds) {
			obj := randomObject(kind, seed)
			for _, value := range []any{obj, kind.New(), unstructuredOf(t, obj).(*unstructured.Unstructured).Object} {
				want, _ := json.Marshal(value)
				if got, err := codec.AppendJSON(nil, value); err != nil || !bytes.Equal(got, want) {
					t.Fatalf("%s, seed %d: %v\ngot  %s\nwant %s", kind.Name, seed, err, got, want)
				}
			}
		}
	}
}

func TestSharingMemoryChangesNeitherObject(t *testing.T) {
	t.Parallel()
	for _, kind := range builtin.Kinds() {
		for seed := range int64(shortcutSeeds) {
			like := randomObject(kind, seed)
			fresh := edited(kind, like, rand.New(rand.NewSource(seed)))
			for _, pair := range [][2]object.Object{{unstructuredOf(t, fresh), unstructuredOf(t, like)}, {fresh, like}} {
				want := [2]object.Object{object.Copy(pair[0]), object.Copy(pair[1])}
				if object.Share(pair[0], pair[1]); !reflect.DeepEqual(pair, want) {
					t.Fatalf("%s, seed %d:\n%s", kind.Name, seed, diff.Diff(want, pair))
				}
			}
		}
	}
}

func TestFieldOwnersAreThoseOfTheLibrary(t *testing.T) {
	t.Parallel()
	r, err := release.New(release.Options{})
	if err != nil {
		t.Fatal(err)
	}
	converter, tracker, chance := openapi.TypeConverter(r), fieldowners.NewTracker(), rand.New(rand.NewSource(1))
	compared, left := 0, 0
	for _, kind := range builtin.Kinds() {
		empty := object.WithKind(kind.New(), kind.GroupVersionKind())
		kindType, err := converter.ObjectToTyped(empty)
		if err != nil {
			continue // of another version of Kubernetes
		}
		library := managedfieldstest.NewFakeFieldManager(converter, kind.GroupVersionKind())
		for seed := range int64(shortcutSeeds) {
			live, next := empty, randomObject(kind, seed)
			var owners []metav1.ManagedFieldsEntry
			for _, manager := range []string{"b", "a", "b", "c"} {
				r.DropUnknownFields(next)
				next.SetManagedFields(nil)
				next.SetUID("")
				next = object.WithKind(next, kind.GroupVersionKind())
				before, after := object.Copy(live), object.Copy(next)
				if seed%2 == 1 && release.JSONForm(next) == any(next) {
					before, after = unstructuredOf(t, before), unstructuredOf(t, after)
				}
				got, done := tracker.Update(fieldowners.Write{
					Type: kindType, Before: release.JSONForm(before), After: release.JSONForm(after), Owners: owners,
					Writer: metav1.ManagedFieldsEntry{Manager: manager, Operation: "Update", APIVersion: kind.GroupVersion.String(), FieldsType: "FieldsV1", Time: new(metav1.Now())},
				})
				before.SetManagedFields(owners)
				tracked, err := library.Update(before, after, manager)
				if err != nil {
					break
				}
				want := tracked.(object.Object).GetManagedFields()
				after = object.Copy(after)
				after.SetManagedFields(got) // which reorders those of an unstructured object
				if got = after.GetManagedFields(); !done {
					left++
				} else if compared++; !reflect.DeepEqual(timeless(got, owners), timeless(want, owners)) {
					t.Fatalf("%s, seed %d, manager %s:\n%s", kind.Name, seed, manager, diff.Diff(timeless(want, owners), timeless(got, owners)))
				}
				for i := range want {
					want[i].Time = new(metav1.Unix(int64(1+chance.Intn(2)), 0))
				}
				live, next, owners = next, edited(kind, next, chance), want
			}
		}
	}
	if compared < 2*left || compared < 500 {
		t.Errorf("compared %d writes, and left %d to the library", compared, left)
	}
}

// timeless keeps of each owner's time only whether it is new.
func timeless(owners, before []metav1.ManagedFieldsEntry) (described []string) {
	for _, owner := range owners {
		age := "new"
		for _, old := range before {
			if old.Manager == owner.Manager && old.Time.Equal(owner.Time) {
				age = "old"
			}
		}
		described = append(described, owner.Manager+" "+age+" "+owner.FieldsV1.GetRawString())
	}
	return described
}
