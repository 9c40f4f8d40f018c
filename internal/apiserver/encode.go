package apiserver

import (
	"encoding/json"
	"io"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var encodingSpace = sync.Pool{New: func() any { return new([]byte) }}

// encode returns one object with its type stated. It leaves the object, which may be shared, as it is.
func (f format) encode(obj runtime.Object, kind schema.GroupVersionKind) ([]byte, error) {
	if f.mediaType == mediaProtobuf {
		return codec.EncodeProtobuf(obj, kind)
	}
	scratch := encodingSpace.Get().(*[]byte)
	defer encodingSpace.Put(scratch)
	data, err := codec.AppendJSON((*scratch)[:0], release.JSONForm(object.WithKind(obj, kind)))
	if err != nil {
		return nil, err
	}
	*scratch = data
	return f.fromJSON(append(make([]byte, 0, len(data)+1), data...))
}

func (f format) fromJSON(data []byte) ([]byte, error) {
	switch {
	case f.mediaType == mediaYAML:
		return yaml.JSONToYAML(data)
	case f.pretty:
		return respond.Indent(data), nil
	}
	return append(data, '\n'), nil
}

func metadataOf(obj object.Object, version schema.GroupVersion) *metav1.PartialObjectMetadata {
	partial := meta.AsPartialObjectMetadata(obj)
	partial.TypeMeta = metav1.TypeMeta{APIVersion: version.String(), Kind: asMetadata}
	return partial
}

// writeJSONList encodes one item at a time, so that a long list is never whole in memory.
func writeJSONList(w io.Writer, list *registry.List, kind schema.GroupVersionKind, custom bool) error {
	typeMeta := metav1.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}
	var listMeta any = list.Meta
	if custom && list.Meta.Continue == "" {
		listMeta = map[string]string{"continue": "", "resourceVersion": list.Meta.ResourceVersion}
	}
	head, err := json.Marshal(struct {
		metav1.TypeMeta
		Metadata any `json:"metadata"`
	}{typeMeta, listMeta})
	if err != nil {
		return err
	}
	if _, err := w.Write(append(head[:len(head)-1], `,"items":[`...)); err != nil {
		return err
	}
	var data []byte
	for i, item := range list.Items {
		if data = data[:0]; i > 0 {
			data = append(data, ',')
		}
		if data, err = codec.AppendJSON(data, release.JSONForm(item)); err != nil {
			return err
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
	}
	_, err = io.WriteString(w, "]}\n")
	return err
}

// encodeProtobufList needs no Go type for the list: every one has its metadata in field 1 and its items in field 2.
func encodeProtobufList(list *registry.List, kind schema.GroupVersionKind) ([]byte, error) {
	var raw []byte
	add := func(number protowire.Number, message codec.Message) error {
		encoded, err := message.Marshal()
		raw = protowire.AppendBytes(protowire.AppendTag(raw, number, protowire.BytesType), encoded)
		return err
	}
	if err := add(1, &list.Meta); err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		if err := add(2, item.(codec.Message)); err != nil {
			return nil, err
		}
	}
	return codec.Envelope(raw, kind)
}
