// Package sizing works out what a VerticalPodAutoscaler's recommendation means for a pod. Admission applies that to new
// pods and the controller to running ones, so both must come to the same answer.
package sizing

import (
	"context"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/api/vpa"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

// Controller is the name by which --controllers turns the built-in autoscaler off, with its API and its admission.
const Controller = "vertical-pod-autoscaler-controller"

// The annotations that admission gives a pod, under the names that Kubernetes' own autoscaler uses.
const (
	UpdatesAnnotation  = "vpaUpdates"
	ObservedAnnotation = "vpaObservedContainers"
)

// longestChain ends the search for controllers in a cycle of owners.
const longestChain = 8

// The resources of autoscaling.k8s.io.
var (
	Autoscalers = custom("verticalpodautoscalers", "VerticalPodAutoscaler")
	Checkpoints = custom("verticalpodautoscalercheckpoints", "VerticalPodAutoscalerCheckpoint")
)

func custom(resource, kind string) client.Kind[*unstructured.Unstructured] {
	return client.Kind[*unstructured.Unstructured]{Resource: client.Resource{
		GroupVersionResource: vpa.GroupVersion.WithResource(resource), Kind: kind, Namespaced: true,
	}}
}

// Finder follows pods up to their autoscalers.
type Finder struct {
	Client     client.Interface
	ResourceOf func(metav1.OwnerReference) (client.Resource, bool)
}

// Controllers returns an object's controller, the controller of that, and so on as far as they can be read.
func (f Finder) Controllers(ctx context.Context, namespace string, obj metav1.Object) (chain []metav1.OwnerReference) {
	for ref := metav1.GetControllerOfNoCopy(obj); ref != nil && len(chain) < longestChain; {
		chain = append(chain, *ref)
		resource, known := f.ResourceOf(*ref)
		if !known {
			break
		}
		owner, err := f.Client.Get(ctx, resource, namespace, ref.Name)
		if err != nil || owner.GetUID() != ref.UID {
			break
		}
		ref = metav1.GetControllerOfNoCopy(owner)
	}
	return chain
}

// Governor returns the oldest autoscaler that targets one of a pod's controllers and may change pods, or nil.
func (f Finder) Governor(ctx context.Context, namespace string, pod metav1.Object) (oldest *vpa.Autoscaler, err error) {
	all, err := Autoscalers.On(f.Client).List(ctx, namespace)
	if len(all) == 0 {
		return nil, err
	}
	chain := f.Controllers(ctx, namespace, pod)
	for _, obj := range all {
		// Most are ruled out without being decoded.
		name, _, _ := unstructured.NestedString(obj.Object, "spec", "targetRef", "name")
		if !slices.ContainsFunc(chain, func(ref metav1.OwnerReference) bool { return ref.Name == name }) {
			continue
		}
		a, err := vpa.Decode[vpa.Autoscaler](obj)
		if err != nil || a.Spec.UpdatePolicy.UpdateMode == vpa.Off || !Targets(a.Spec.TargetRef, chain) ||
			a.Status.Condition(vpa.ConfigUnsupported).Status == "True" {
			continue
		}
		if oldest == nil || a.CreationTimestamp.Before(&oldest.CreationTimestamp) {
			oldest = a
		}
	}
	return oldest, nil
}

// Targets reports whether a target is in a chain of controllers. One with no group, as for "v1", may be in any.
func Targets(target autoscalingv1.CrossVersionObjectReference, chain []metav1.OwnerReference) bool {
	group := schema.FromAPIVersionAndKind(target.APIVersion, target.Kind).Group
	return slices.ContainsFunc(chain, func(ref metav1.OwnerReference) bool {
		return ref.Name == target.Name && ref.Kind == target.Kind && (group == "" || group == schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group)
	})
}
