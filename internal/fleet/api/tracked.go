package api

import (
	"context"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// Tracked writes back what a controller has changed in its own copy of an object. A write fails if someone else has
// written since.
type Tracked struct {
	Resource client.Resource
	Object   Conditioned
	stored   map[string]any // shared
	saved    map[string]any // Object, as it was when it matched stored
}

// Track decodes an object, and remembers what it was like.
func Track[T any](r client.Resource, obj client.Object) (*T, *Tracked, error) {
	typed, err := Decode[T](obj)
	if err != nil {
		return nil, nil, err
	}
	t := &Tracked{Resource: r, Object: any(typed).(Conditioned), stored: obj.(*unstructured.Unstructured).Object}
	t.saved, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return typed, t, err
}

// Save writes all changes. The spec goes first, as a status may announce it.
func (t *Tracked) Save(ctx context.Context, c client.Interface) error {
	now, err := t.saveSpec(ctx, c)
	if err != nil || reflect.DeepEqual(t.saved["status"], now["status"]) {
		return controller.IgnoreNotFound(err)
	}
	wanted := maps.Clone(t.stored)
	wanted["status"], t.saved["status"] = now["status"], now["status"]
	return controller.IgnoreNotFound(t.write(ctx, c, "status", wanted))
}

// SaveSpec writes all changes but those to the status, and reports whether there are any of these.
func (t *Tracked) SaveSpec(ctx context.Context, c client.Interface) (statusChanged bool, err error) {
	now, err := t.saveSpec(ctx, c)
	return !reflect.DeepEqual(t.saved["status"], now["status"]), controller.IgnoreNotFound(err)
}

func (t *Tracked) saveSpec(ctx context.Context, c client.Interface) (now map[string]any, err error) {
	if now, err = runtime.DefaultUnstructuredConverter.ToUnstructured(t.Object); err != nil {
		return nil, err
	}
	wanted := &unstructured.Unstructured{Object: maps.Clone(t.stored)}
	metadata := maps.Clone(t.stored["metadata"].(map[string]any))
	changed := copyChanges(wanted.Object, t.saved, now, "spec")
	if !copyChanges(metadata, t.saved["metadata"].(map[string]any), now["metadata"].(map[string]any), "labels", "annotations", "finalizers", "ownerReferences") && !changed {
		return now, nil
	}
	wanted.Object["metadata"] = metadata
	if err := t.write(ctx, c, "", wanted.Object); err != nil {
		return now, err
	}
	t.saved["metadata"], t.saved["spec"] = now["metadata"], now["spec"]
	return t.observeOwnChange()
}

func copyChanges(to, before, after map[string]any, fields ...string) (changed bool) {
	for _, field := range fields {
		if !reflect.DeepEqual(before[field], after[field]) {
			if to[field], changed = after[field], true; after[field] == nil {
				delete(to, field)
			}
		}
	}
	return changed
}

// observeOwnChange moves the status on to the generation that the controller itself has made, which spares a write.
func (t *Tracked) observeOwnChange() (now map[string]any, err error) {
	before, after := t.Object.GetGeneration(), (&unstructured.Unstructured{Object: t.stored}).GetGeneration()
	t.Object.SetGeneration(after)
	conditions := t.Object.GetConditions()
	for i := range conditions {
		if conditions[i].ObservedGeneration == before {
			conditions[i].ObservedGeneration = after
		}
	}
	now, err = runtime.DefaultUnstructuredConverter.ToUnstructured(t.Object)
	if status, _ := now["status"].(map[string]any); status["observedGeneration"] == before {
		status["observedGeneration"] = after
	}
	return now, err
}

func (t *Tracked) write(ctx context.Context, c client.Interface, subresource string, content map[string]any) error {
	written, err := c.Update(ctx, t.Resource, subresource, &unstructured.Unstructured{Object: content})
	if err == nil {
		t.stored = written.(*unstructured.Unstructured).Object
	}
	return err
}
