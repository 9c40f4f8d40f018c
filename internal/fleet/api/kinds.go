// Package api serves Cluster API's kinds, and those of the built-in providers. Objects are stored at v1beta2.
package api

import (
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

const (
	oldVersion    = "v1beta1"
	storedVersion = "v1beta2"

	coreGroup           = "cluster.x-k8s.io"
	bootstrapGroup      = "bootstrap." + coreGroup
	controlPlaneGroup   = "controlplane." + coreGroup
	infrastructureGroup = "infrastructure." + coreGroup
)

// Cluster API's resources.
var (
	Clusters             = resource(coreGroup, "Cluster")
	Machines             = resource(coreGroup, "Machine")
	MachineSets          = resource(coreGroup, "MachineSet")
	MachineDeployments   = resource(coreGroup, "MachineDeployment")
	MachineHealthChecks  = resource(coreGroup, "MachineHealthCheck")
	KubeadmControlPlanes = resource(controlPlaneGroup, "KubeadmControlPlane")
	KubeadmConfigs       = resource(bootstrapGroup, "KubeadmConfig")
)

func resource(group, kind string) client.Resource {
	return client.Resource{
		GroupVersionResource: schema.GroupVersionResource{Group: group, Version: storedVersion, Resource: strings.ToLower(kind) + "s"},
		Kind:                 kind, Namespaced: true,
	}
}

// Decode returns an object of a client as a T, which the caller may change. It leaves out the bulky managedFields.
func Decode[T any](obj client.Object) (*T, error) {
	content := maps.Clone(obj.(*unstructured.Unstructured).Object)
	if metadata, isObject := content["metadata"].(map[string]any); isObject {
		metadata = maps.Clone(metadata)
		delete(metadata, "managedFields")
		content["metadata"] = metadata
	}
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(content, typed)
}

// Encode returns a typed object as a client takes it.
func Encode(r client.Resource, typed metav1.Object) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil, err
	}
	obj := &unstructured.Unstructured{Object: content}
	obj.SetGroupVersionKind(r.GroupVersionKind())
	return obj, nil
}

// Text returns the string at a path such as "spec.clusterName", or "".
func Text(obj *unstructured.Unstructured, path string) string {
	text, _ := Field(obj, path).(string)
	return text
}

// Field returns the value at a path, or nil. It is not a copy.
func Field(obj *unstructured.Unstructured, path string) any {
	if obj == nil {
		return nil
	}
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...)
	return value
}

// setField removes the field if value is nil.
func setField(obj *unstructured.Unstructured, path string, value any) {
	if value == nil {
		unstructured.RemoveNestedField(obj.Object, strings.Split(path, ".")...)
		return
	}
	_ = unstructured.SetNestedField(obj.Object, value, strings.Split(path, ".")...) // validation reports a parent that is no object
}
