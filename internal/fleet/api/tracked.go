package api

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// Tracked writes back what a controller has changed in its own copy of an object.
type Tracked struct {
	Resource client.Resource
	Object   metav1.Object
	saved    map[string]any
}

// Track decodes an object, and remembers what it was like.
func Track[T any](r client.Resource, obj client.Object) (*T, *Tracked, error) {
	typed, err := Decode[T](obj)
	if err != nil {
		return nil, nil, err
	}
	t := &Tracked{Resource: r, Object: any(typed).(metav1.Object)}
	t.Object.SetManagedFields(nil)
	t.saved, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return typed, t, err
}

// Save writes the changes, unless someone else has written since. The spec goes first, as a status may announce it.
func (t *Tracked) Save(ctx context.Context, c client.Interface) error {
	now, err := runtime.DefaultUnstructuredConverter.ToUnstructured(t.Object)
	if err != nil {
		return err
	}
	if err := t.patch(ctx, c, "", now, "metadata", "spec"); err != nil {
		return err
	}
	if err := t.patch(ctx, c, "status", now, "status"); err != nil {
		return err
	}
	t.saved = now
	metadata := now["metadata"].(map[string]any)
	metadata["resourceVersion"], metadata["generation"] = t.Object.GetResourceVersion(), t.Object.GetGeneration()
	return nil
}

func (t *Tracked) patch(ctx context.Context, c client.Interface, subresource string, now map[string]any, parts ...string) error {
	before, after := map[string]any{}, map[string]any{}
	for _, part := range parts {
		if !reflect.DeepEqual(t.saved[part], now[part]) {
			before[part], after[part] = t.saved[part], now[part]
		}
	}
	if len(after) == 0 {
		return nil
	}
	// The version is made to differ, so that the patch holds it.
	for version, side := range map[string]map[string]any{"": before, t.Object.GetResourceVersion(): after} {
		metadata, _ := side["metadata"].(map[string]any)
		versioned := map[string]any{}
		maps.Copy(versioned, metadata)
		versioned["resourceVersion"], side["metadata"] = version, versioned
	}
	patch, err := MergePatch(before, after)
	if err != nil {
		return err
	}
	written, err := c.Patch(ctx, t.Resource, subresource, t.Object.GetNamespace(), t.Object.GetName(), types.MergePatchType, patch)
	if err != nil {
		return controller.IgnoreNotFound(err)
	}
	t.Object.SetResourceVersion(written.GetResourceVersion())
	t.Object.SetGeneration(written.GetGeneration())
	return nil
}

// MergePatch returns the patch from one value to another.
func MergePatch(before, after any) ([]byte, error) {
	from, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	to, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(from, to)
}
