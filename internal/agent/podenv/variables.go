package podenv

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
)

// Variables is a container's environment. It remembers the order in which names were first set.
type Variables struct {
	names  []string
	values map[string]string
	size   int // of all that was ever set
}

func (v *Variables) set(name, value string) {
	if v.values == nil {
		v.values = map[string]string{}
	}
	if _, known := v.values[name]; !known {
		v.names = append(v.names, name)
	}
	v.values[name] = value
	v.size += len(name) + len(value)
}

// Lookup returns a variable's value, and whether it is set.
func (v *Variables) Lookup(name string) (string, bool) {
	value, known := v.values[name]
	return value, known
}

// List returns the variables as NAME=value.
func (v *Variables) List() []string {
	list := make([]string, len(v.names))
	for i, name := range v.names {
		list[i] = name + "=" + v.values[name]
	}
	return list
}

// Getter reads one kind of object.
type Getter[T any] interface {
	Get(ctx context.Context, namespace, name string) (T, error)
}

// Sources are where a pod's variables and volumes get their values.
type Sources struct {
	Facts
	ConfigMaps Getter[*corev1.ConfigMap]
	Secrets    Getter[*corev1.Secret]
}

// Variables computes a container's environment on top of the service variables, which it takes over.
func (s Sources) Variables(ctx context.Context, container *corev1.Container, vars *Variables) (*Variables, error) {
	for _, from := range container.EnvFrom {
		data, err := s.bulk(ctx, from)
		if err != nil {
			return nil, err
		}
		for _, key := range slices.Sorted(maps.Keys(data)) {
			if vars.set(from.Prefix+key, data[key]); vars.size > maxBytes {
				return nil, errTooLarge
			}
		}
	}
	for _, variable := range container.Env {
		value, err := Expand(variable.Value, vars.Lookup)
		found := true
		if variable.Value == "" && variable.ValueFrom != nil {
			value, found, err = s.single(ctx, variable.ValueFrom, container.Name)
		}
		if err != nil {
			return nil, err
		}
		if found {
			vars.set(variable.Name, value)
		}
		if vars.size > maxBytes {
			return nil, errTooLarge
		}
	}
	return vars, nil
}

func (s Sources) bulk(ctx context.Context, from corev1.EnvFromSource) (map[string]string, error) {
	if ref := from.ConfigMapRef; ref != nil {
		return s.configMapData(ctx, ref.Name, ref.Optional)
	}
	if ref := from.SecretRef; ref != nil {
		return s.secretData(ctx, ref.Name, ref.Optional)
	}
	return nil, nil
}

func (s Sources) single(ctx context.Context, from *corev1.EnvVarSource, container string) (value string, found bool, err error) {
	pick := func(data map[string]string, kind, name, key string, optional *bool) {
		if value, found = data[key]; err == nil && !found && !ptr.Deref(optional, false) {
			err = fmt.Errorf("couldn't find key %v in %s %v/%v", key, kind, s.Pod.Namespace, name)
		}
	}
	var data map[string]string
	switch {
	case from.FieldRef != nil:
		value, err = s.Field(from.FieldRef.FieldPath)
		return value, true, err
	case from.ResourceFieldRef != nil:
		value, err = s.Resource(from.ResourceFieldRef, container)
		return value, true, err
	case from.ConfigMapKeyRef != nil:
		ref := from.ConfigMapKeyRef
		data, err = s.configMapData(ctx, ref.Name, ref.Optional)
		pick(data, "ConfigMap", ref.Name, ref.Key, ref.Optional)
	case from.SecretKeyRef != nil:
		ref := from.SecretKeyRef
		data, err = s.secretData(ctx, ref.Name, ref.Optional)
		pick(data, "Secret", ref.Name, ref.Key, ref.Optional)
	}
	return value, found, err
}

func (s Sources) configMapData(ctx context.Context, name string, optional *bool) (map[string]string, error) {
	configMap, err := s.ConfigMap(ctx, name, optional)
	if configMap == nil {
		return nil, err
	}
	return configMap.Data, nil
}

func (s Sources) secretData(ctx context.Context, name string, optional *bool) (map[string]string, error) {
	secret, err := s.Secret(ctx, name, optional)
	if secret == nil {
		return nil, err
	}
	data := make(map[string]string, len(secret.Data))
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	return data, nil
}

// ConfigMap reads one of the pod's namespace. For an optional one that is absent it returns nil and no error.
func (s Sources) ConfigMap(ctx context.Context, name string, optional *bool) (*corev1.ConfigMap, error) {
	return fetch(ctx, s.ConfigMaps, "configmap", s.Pod.Namespace, name, optional)
}

// Secret is like ConfigMap.
func (s Sources) Secret(ctx context.Context, name string, optional *bool) (*corev1.Secret, error) {
	return fetch(ctx, s.Secrets, "secret", s.Pod.Namespace, name, optional)
}

func fetch[T any](ctx context.Context, getter Getter[*T], kind, namespace, name string, optional *bool) (*T, error) {
	obj, err := getter.Get(ctx, namespace, name)
	switch {
	case err == nil:
		return obj, nil
	case !apierrors.IsNotFound(err):
		return nil, err
	case ptr.Deref(optional, false):
		return nil, nil
	}
	return nil, fmt.Errorf("%s %q not found", kind, name)
}
