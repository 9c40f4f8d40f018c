package apiserver

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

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
