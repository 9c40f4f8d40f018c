package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/mergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// PatchTypes are the patch formats that a target accepts.
func (t Target) PatchTypes() []types.PatchType {
	if t.Kind.Custom != nil {
		return []types.PatchType{types.JSONPatchType, types.MergePatchType, types.ApplyYAMLPatchType}
	}
	return []types.PatchType{types.JSONPatchType, types.MergePatchType, types.StrategicMergePatchType, types.ApplyYAMLPatchType}
}

// Patch changes an object. Force applies only to server-side apply, which may also create the object.
func (r *Registry) Patch(ctx context.Context, w Write, patchType types.PatchType, patch []byte, force bool) (Result, error) {
	if patchType == types.ApplyYAMLPatchType {
		return r.apply(ctx, w, patch, force)
	}
	kind := w.BodyKind()
	transform, patchComplaints, err := parsePatch(patchType, patch, kind.New())
	if err != nil {
		return Result{}, err
	}
	return r.update(ctx, w, false, func(live object.Object) (object.Object, error) {
		original, err := json.Marshal(release.JSONForm(object.WithKind(live, kind.GroupVersionKind())))
		if err != nil {
			return nil, err
		}
		patched, err := transform(original)
		if err != nil {
			return nil, err
		}
		obj, _, complaints, err := r.decode(kind, runtime.ContentTypeJSON, patched, w.strict())
		if err == nil {
			err = w.judge(ctx, append(patchComplaints, complaints...))
		}
		if err != nil {
			shown := string(patched[:min(len(patched), 16<<10)])
			if patchType == types.StrategicMergePatchType {
				var parsed map[string]any
				_ = json.Unmarshal(patch, &parsed) // parsePatch has checked it
				shown = fmt.Sprint(parsed)
			}
			return nil, Invalid(schema.GroupKind{}, "", field.ErrorList{field.Invalid(field.NewPath("patch"), shown, err.Error())})
		}
		if err := checkName(w.Target, obj); err != nil {
			return nil, err
		}
		r.applyDefaults(kind, obj)
		return obj, r.track(&w, obj, live)
	})
}

// transform maps an object's JSON to the patched JSON.
type transform func(original []byte) ([]byte, error)

// parsePatch also returns the patch's repeated fields, which the patched object no longer shows.
func parsePatch(patchType types.PatchType, patch []byte, example object.Object) (transform, []error, error) {
	if patchType == types.JSONPatchType {
		return parseJSONPatch(patch)
	}
	complaints, err := codec.DecodeJSON(patch, &map[string]any{}, true)
	if err != nil {
		return nil, nil, apierrors.NewBadRequest(fmt.Sprintf("error decoding patch: %v", err))
	}
	if patchType == types.MergePatchType {
		return mergePatch(patch), complaints, nil
	}
	return func(original []byte) ([]byte, error) {
		patched, err := strategicpatch.StrategicMergePatch(original, patch, example)
		return patched, strategicError(err)
	}, complaints, nil
}

func strategicError(err error) error {
	for _, malformed := range []error{
		mergepatch.ErrBadJSONDoc, mergepatch.ErrBadPatchFormatForPrimitiveList, mergepatch.ErrBadPatchFormatForRetainKeys,
		mergepatch.ErrBadPatchFormatForSetElementOrderList, mergepatch.ErrUnsupportedStrategicMergePatchFormat,
	} {
		if errors.Is(err, malformed) {
			return apierrors.NewBadRequest(err.Error())
		}
	}
	if errors.Is(err, mergepatch.ErrNoListOfLists) || errors.Is(err, mergepatch.ErrPatchContentNotMatchRetainKeys) {
		return unappliable(err)
	}
	return err
}

func unappliable(cause error) error {
	return apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", schema.GroupResource{}, "", cause.Error(), 0, false)
}

func (r *Registry) apply(ctx context.Context, w Write, patch []byte, force bool) (Result, error) {
	applied := &unstructured.Unstructured{Object: map[string]any{}}
	data, complaint, err := codec.YAMLToJSON(patch, w.strict())
	if err == nil {
		_, err = codec.DecodeJSON(data, &applied.Object, false)
	}
	if err == nil {
		err = codec.InspectJSON(data, w.BodyKind().New())
	}
	if err != nil {
		return Result{}, apierrors.NewBadRequest(fmt.Sprintf("error decoding YAML: %v", err))
	}
	if complaint != nil && w.judge(ctx, []error{complaint}) != nil {
		return Result{}, apierrors.NewBadRequest(fmt.Sprintf("error strict decoding YAML: error converting YAML to JSON: %v", complaint))
	}
	manager, err := r.fieldManager(w.Target)
	if err != nil {
		return Result{}, err
	}
	kind := w.BodyKind()
	return r.update(ctx, w, true, func(live object.Object) (object.Object, error) {
		base := kind.New()
		if live != nil {
			base = object.Copy(live) // the merge shares parts with it, and then defaults them
		}
		base.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind())
		merged, err := manager.Apply(base, applied.DeepCopy(), w.Manager, force)
		if err != nil {
			return nil, err
		}
		obj := merged.(object.Object)
		object.ClearKind(obj)
		if _, err := r.prune(kind, obj); err != nil {
			return nil, err
		}
		return obj, checkName(w.Target, obj)
	})
}
