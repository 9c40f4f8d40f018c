package release

import (
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// JSONForm returns the value to encode for an object. That is the object itself, unless its Go type has a later
// release's field that shows even when empty; the generated field table names those.
func JSONForm(obj runtime.Object) any {
	switch obj := obj.(type) {
	case *unstructured.Unstructured:
		return obj.Object // spares it a second pass through the encoder
	case *storagev1.CSINode:
		return &csiNode{obj.TypeMeta, obj.ObjectMeta, obj.Spec}
	}
	return obj
}

type csiNode struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              storagev1.CSINodeSpec `json:"spec"`
}
