package store

import (
	"crypto/sha256"
	"fmt"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

// encode gives protobuf for a built-in kind and JSON for a custom resource, without the resourceVersion.
func encode(obj object.Object, kind schema.GroupVersionKind) ([]byte, error) {
	obj = object.Shallow(obj)
	obj.SetResourceVersion("")
	obj.SetSelfLink("")
	if custom, ok := obj.(*unstructured.Unstructured); ok {
		return codec.AppendJSON(nil, custom.Object)
	}
	return codec.EncodeProtobuf(obj, kind)
}

func (s *Store) decode(data []byte) (_ object.Object, kind schema.GroupVersionKind, _ error) {
	if !codec.IsProtobuf(data) {
		custom := &unstructured.Unstructured{}
		return custom, kind, utiljson.Unmarshal(data, &custom.Object)
	}
	raw, kind, err := codec.OpenEnvelope(data)
	if err != nil {
		return nil, kind, err
	}
	obj := s.options.New(kind)
	message, ok := obj.(codec.Message)
	if !ok {
		return nil, kind, fmt.Errorf("this version of Pinnace does not know %s: use the version that wrote it", kind)
	}
	err = message.Unmarshal(raw)
	restoreNestedKinds(obj)
	return obj, kind, err
}

// restoreNestedKinds puts back what protobuf does not keep: the type of an object within another.
func restoreNestedKinds(obj object.Object) {
	if set, ok := obj.(*appsv1.StatefulSet); ok {
		for i := range set.Spec.VolumeClaimTemplates {
			set.Spec.VolumeClaimTemplates[i].TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
		}
	}
}

// newEntry decodes even what was just encoded. Memory then holds exactly what a restart would load (whole seconds,
// no empty lists), and shares nothing with the writer.
func (s *Store) newEntry(record *Record) (*Entry, error) {
	obj, kind, err := s.decode(record.Data)
	if err != nil {
		return nil, err
	}
	return &Entry{
		Object: obj, Written: record.Written, path: record.Key.Path(), kind: unique.Make(kind),
		allocations: record.Allocations, size: len(record.Data), digest: sha256.Sum256(record.Data),
	}, nil
}

// loadEntry is newEntry for a record that another run or another server wrote.
func (s *Store) loadEntry(record *Record) (*Entry, error) {
	if record.Unreadable != nil {
		return nil, record.Unreadable
	}
	entry, err := s.newEntry(record)
	if err != nil {
		return nil, fmt.Errorf("%s %s cannot be read: %w", record.Key.Resource, record.Key.Path(), err)
	}
	if s.options.Adopt != nil && !object.IsCustom(entry.Object) {
		s.options.Adopt(entry.kind.Value(), entry.Object)
	}
	s.siblings.economize(entry, nil)
	return entry, nil
}

// Holds reports whether writing obj over the entry would change nothing.
func (e *Entry) Holds(obj object.Object, kind schema.GroupVersionKind) bool {
	data, err := encode(obj, kind)
	return err == nil && sha256.Sum256(data) == e.digest
}
