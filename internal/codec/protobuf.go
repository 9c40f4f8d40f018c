package codec

import (
	"bytes"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const protobufMagic = "k8s\x00"

// Message is an object that has a protobuf form. Every built-in kind does.
type Message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// IsProtobuf reports whether data starts like Kubernetes' protobuf envelope.
func IsProtobuf(data []byte) bool { return bytes.HasPrefix(data, []byte(protobufMagic)) }

// EncodeProtobuf returns a typed object in its envelope.
func EncodeProtobuf(obj runtime.Object, kind schema.GroupVersionKind) ([]byte, error) {
	message, ok := obj.(Message)
	if !ok {
		return nil, fmt.Errorf("%s has no protobuf form", kind.Kind)
	}
	raw, err := message.Marshal()
	if err != nil {
		return nil, err
	}
	return Envelope(raw, kind)
}

// Envelope wraps an encoded message with its type.
func Envelope(raw []byte, kind schema.GroupVersionKind) ([]byte, error) {
	envelope := runtime.Unknown{Raw: raw}
	envelope.APIVersion, envelope.Kind = kind.ToAPIVersionAndKind()
	data := make([]byte, len(protobufMagic)+envelope.Size())
	copy(data, protobufMagic)
	_, err := envelope.MarshalToSizedBuffer(data[len(protobufMagic):])
	return data, err
}

// OpenEnvelope is the reverse of Envelope.
func OpenEnvelope(data []byte) (raw []byte, kind schema.GroupVersionKind, err error) {
	if !IsProtobuf(data) {
		return nil, kind, errors.New("provided data does not appear to be a protobuf message, expected prefix [107 56 115 0]")
	}
	var envelope runtime.Unknown
	if err := envelope.Unmarshal(data[len(protobufMagic):]); err != nil {
		return nil, kind, err
	}
	return envelope.Raw, schema.FromAPIVersionAndKind(envelope.APIVersion, envelope.Kind), nil
}
