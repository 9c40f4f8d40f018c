package api

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type object = *unstructured.Unstructured

// converter moves the objects of one kind between its two versions.
type converter struct {
	forms
	versionOf VersionOf
}

func (c converter) convert(obj object, version string) (object, error) {
	if obj.GroupVersionKind().Version == version {
		return obj, nil
	}
	if version == storedVersion {
		stored, err := c.toStored(obj)
		if err == nil {
			restoreLosses(stored)
			setDefaults(stored)
		}
		return stored, err
	}
	old, err := c.toOld(obj)
	if err != nil {
		return nil, err
	}
	back, err := c.toStored(old)
	if err != nil {
		return nil, err
	}
	return old, recordLosses(old, obj, back)
}

// rebuild converts the spec and the status, and keeps the metadata as it is.
func rebuild(obj object, version string, convert func(object) (map[string]any, error)) (object, error) {
	parts := &unstructured.Unstructured{Object: map[string]any{"spec": obj.Object["spec"], "status": obj.Object["status"]}}
	content, err := convert(parts)
	if err != nil {
		return nil, err
	}
	content["metadata"] = runtime.DeepCopyJSONValue(obj.Object["metadata"])
	for _, part := range []string{"metadata", "spec", "status"} {
		if obj.Object[part] == nil {
			delete(content, part)
		}
	}
	result := &unstructured.Unstructured{Object: content}
	result.SetGroupVersionKind(obj.GroupVersionKind().GroupKind().WithVersion(version))
	return result, nil
}

func (c converter) toStored(old object) (object, error) {
	stored, err := rebuild(old, storedVersion, c.up)
	if err != nil {
		return nil, err
	}
	for _, m := range c.references {
		if name := Text(old, m.old+".name"); name != "" {
			group := schema.FromAPIVersionAndKind(Text(old, m.old+".apiVersion"), "").Group
			setField(stored, m.stored, map[string]any{"apiGroup": group, "kind": Text(old, m.old+".kind"), "name": name})
		}
	}
	for _, m := range c.plain {
		value := Field(old, m.old)
		if value == false || value == int64(0) { // v1beta1 cannot tell these from unset
			value = nil
		}
		setField(stored, m.stored, value)
	}
	for _, m := range c.durations {
		if duration, err := time.ParseDuration(Text(old, m.old)); err == nil {
			setField(stored, m.stored, int64(duration.Seconds()))
		}
	}
	return stored, nil
}

func (c converter) toOld(stored object) (object, error) {
	old, err := rebuild(stored, oldVersion, c.down)
	if err != nil {
		return nil, err
	}
	for _, m := range c.references {
		if name := Text(stored, m.stored+".name"); name != "" {
			kind := schema.GroupKind{Group: Text(stored, m.stored+".apiGroup"), Kind: Text(stored, m.stored+".kind")}
			apiVersion := schema.GroupVersion{Group: kind.Group, Version: cmp.Or(c.versionOf(kind), oldVersion)}.String()
			setField(old, m.old, map[string]any{"apiVersion": apiVersion, "kind": kind.Kind, "name": name, "namespace": stored.GetNamespace()})
		}
	}
	for _, m := range c.plain {
		if value := Field(stored, m.stored); value != nil {
			setField(old, m.old, value)
		}
	}
	for _, m := range c.durations {
		if seconds, set := Field(stored, m.stored).(int64); set {
			setField(old, m.old, (time.Duration(seconds) * time.Second).String())
		}
	}
	return old, nil
}
