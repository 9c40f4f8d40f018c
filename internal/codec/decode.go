package codec

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/json"
)

// SyntaxError means that data is not of its media type at all.
type SyntaxError struct{ error }

// Decode fills an empty object from data of one of the three media types, and returns the type that the data
// states. If strict is set, it also returns the unknown and repeated fields.
func Decode(data []byte, mediaType string, into runtime.Object, strict bool) (stated schema.GroupVersionKind, complaints []error, err error) {
	switch mediaType {
	case runtime.ContentTypeProtobuf:
		return decodeProtobuf(data, into)
	case runtime.ContentTypeYAML:
		var complaint error
		if data, complaint, err = YAMLToJSON(data, strict); err != nil {
			return stated, nil, SyntaxError{err}
		}
		if complaint != nil {
			complaints = append(complaints, complaint)
		}
	}
	var target any = into
	if custom, ok := into.(*unstructured.Unstructured); ok {
		target = &custom.Object
	}
	more, err := DecodeJSON(data, target, strict)
	if err != nil {
		return stated, nil, describeSyntax(err)
	}
	return into.GetObjectKind().GroupVersionKind(), append(complaints, more...), nil
}

// DecodeJSON matches field names by case, and keeps whole numbers whole.
func DecodeJSON(data []byte, into any, strict bool) (complaints []error, err error) {
	if err := CheckDepth(data); err != nil {
		return nil, err
	}
	if err := InspectJSON(data, into); err != nil {
		return nil, err
	}
	if strict {
		return json.UnmarshalStrict(data, into)
	}
	return nil, json.UnmarshalCaseSensitivePreserveInts(data, into)
}

func describeSyntax(err error) error {
	if syntax, _ := json.SyntaxErrorOffset(err); syntax {
		return SyntaxError{fmt.Errorf("couldn't get version/kind; json parse error: %w", err)}
	}
	return err
}

func decodeProtobuf(data []byte, into runtime.Object) (schema.GroupVersionKind, []error, error) {
	raw, stated, err := OpenEnvelope(data)
	if err != nil {
		return stated, nil, SyntaxError{err}
	}
	message, ok := into.(Message)
	if !ok {
		return stated, nil, errors.New("this kind has no protobuf form")
	}
	if err := inspectProtobuf(raw, into); err != nil {
		return stated, nil, err
	}
	return stated, nil, message.Unmarshal(raw)
}
