package registry

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/warning"

	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
)

// Decode reads the body of a create or an update.
func (r *Registry) Decode(ctx context.Context, w *Write, mediaType string, data []byte) (object.Object, error) {
	kind := w.BodyKind()
	obj, stated, complaints, err := r.decode(kind, mediaType, data, w.strict())
	if err == nil {
		err = w.judge(ctx, complaints)
	}
	if err == nil {
		return obj, nil
	}
	if apierrors.IsBadRequest(err) {
		return nil, err
	}
	if stated.Kind == "" {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the object provided is unrecognized (must be of type %s): %v", kind.Name, err))
	}
	return nil, apierrors.NewBadRequest(fmt.Sprintf("%s in version %q cannot be handled as a %s: %v", stated.Kind, stated.Version, kind.Name, err))
}

// decode returns an object with no field that the release or the custom schema lacks.
func (r *Registry) decode(kind *kinds.Kind, mediaType string, data []byte, strict bool) (obj object.Object, stated schema.GroupVersionKind, complaints []error, err error) {
	obj = kind.New()
	stated, complaints, err = codec.Decode(data, mediaType, obj, strict)
	if err != nil {
		if _, malformed := errors.AsType[codec.SyntaxError](err); !malformed {
			stated = kind.GroupVersionKind()
		}
		return nil, stated, nil, err
	}
	if stated, err = checkType(kind, stated, data); err != nil {
		return nil, stated, nil, err
	}
	object.ClearKind(obj)
	unknown, err := r.prune(kind, obj)
	if mediaType == runtime.ContentTypeProtobuf {
		return obj, stated, nil, err // protobuf skips unknown fields in silence
	}
	for _, path := range unknown {
		complaints = append(complaints, fmt.Errorf("unknown field %q", path))
	}
	return obj, stated, complaints, err
}

func (r *Registry) prune(kind *kinds.Kind, obj object.Object) (unknown []string, err error) {
	if kind.Prune != nil {
		return kind.Prune(obj)
	}
	return r.settings.Release.DropUnknownFields(obj), nil
}

// checkType fills in what a built-in kind's body left out. A custom resource's wrong kind is left to validation.
func checkType(kind *kinds.Kind, stated schema.GroupVersionKind, data []byte) (schema.GroupVersionKind, error) {
	if kind.Custom != nil {
		if stated.Kind == "" {
			return stated, runtime.NewMissingKindErr(string(data[:min(len(data), 1024)]))
		}
	} else {
		if stated.Kind == "" {
			stated.Kind = kind.Name
		}
		if stated.Version == "" {
			stated.Group, stated.Version = kind.GroupVersion.Group, kind.GroupVersion.Version
		}
		if stated.Kind != kind.Name {
			return stated, fmt.Errorf("converting (%s.%s) to (%s.%s): unknown conversion", stated.Version, stated.Kind, kind.GroupVersion.Version, kind.Name)
		}
	}
	// Clients older than 1.22 send an eviction as policy/v1beta1, which has the same form.
	if stated.GroupVersion() != kind.GroupVersion && (kind.Name != "Eviction" || stated.Group != kind.GroupVersion.Group) {
		return stated, apierrors.NewBadRequest(fmt.Sprintf("the API version in the data (%s) does not match the expected API version (%s)", stated.GroupVersion(), kind.GroupVersion))
	}
	return stated, nil
}

func (w *Write) strict() bool { return w.FieldValidation != metav1.FieldValidationIgnore }

// judge turns complaints about fields into an error or into warnings, as the client asked.
func (w *Write) judge(ctx context.Context, complaints []error) error {
	if len(complaints) == 0 || !w.strict() {
		return nil
	}
	if w.FieldValidation == metav1.FieldValidationStrict {
		return runtime.NewStrictDecodingError(complaints)
	}
	for _, complaint := range complaints {
		for line := range strings.Lines(strings.TrimPrefix(complaint.Error(), "yaml: unmarshal errors:\n")) {
			warning.AddWarning(ctx, "", strings.TrimSpace(line))
		}
	}
	return nil
}
