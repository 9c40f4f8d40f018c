// Package vpa has the types of autoscaling.k8s.io/v1. Its objects are custom resources: they are stored and served as
// JSON, and decoded to these types by those who act on them.
package vpa

import (
	"cmp"
	"encoding/json"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/codec"
)

// GroupVersion is where the kinds are served.
var GroupVersion = schema.GroupVersion{Group: "autoscaling.k8s.io", Version: "v1"}

// Resources are those that can be sized.
var Resources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// The update modes. Off is also a mode of a container.
const (
	Off               = "Off"
	Initial           = "Initial"
	Recreate          = "Recreate"
	Auto              = "Auto"
	InPlaceOrRecreate = "InPlaceOrRecreate"
	InPlace           = "InPlace"
)

// The values of ContainerPolicy.ControlledValues.
const (
	RequestsAndLimits = "RequestsAndLimits"
	RequestsOnly      = "RequestsOnly"
)

// The values of EvictionRequirement.ChangeRequirement.
const (
	TargetHigherThanRequests = "TargetHigherThanRequests"
	TargetLowerThanRequests  = "TargetLowerThanRequests"
)

// The types of conditions.
const (
	RecommendationProvided = "RecommendationProvided"
	NoPodsMatched          = "NoPodsMatched"
	ConfigUnsupported      = "ConfigUnsupported"
)

// Autoscaler is a VerticalPodAutoscaler. autoscaler.yaml describes its fields.
type Autoscaler struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status"`
}

// Spec is an autoscaler's spec.
type Spec struct {
	TargetRef      autoscalingv1.CrossVersionObjectReference `json:"targetRef"`
	UpdatePolicy   UpdatePolicy                              `json:"updatePolicy"`
	ResourcePolicy struct {
		ContainerPolicies []ContainerPolicy `json:"containerPolicies"`
	} `json:"resourcePolicy"`
	Recommenders []struct {
		Name string `json:"name"`
	} `json:"recommenders"`
	StartupBoost map[string]any `json:"startupBoost"`
}

// UpdatePolicy says how recommendations reach pods.
type UpdatePolicy struct {
	UpdateMode           string                `json:"updateMode"`
	MinReplicas          *int32                `json:"minReplicas"`
	EvictionRequirements []EvictionRequirement `json:"evictionRequirements"`
	EvictAfterOOMSeconds *int32                `json:"evictAfterOOMSeconds"`
}

// EvictionRequirement is met if any of its resources would change in its direction.
type EvictionRequirement struct {
	Resources         []corev1.ResourceName `json:"resources"`
	ChangeRequirement string                `json:"changeRequirement"`
}

// ContainerPolicy bounds what is done to a container. The zero value allows everything.
type ContainerPolicy struct {
	ContainerName       string                 `json:"containerName"`
	Mode                string                 `json:"mode"`
	MinAllowed          corev1.ResourceList    `json:"minAllowed"`
	MaxAllowed          corev1.ResourceList    `json:"maxAllowed"`
	ControlledResources *[]corev1.ResourceName `json:"controlledResources"`
	ControlledValues    string                 `json:"controlledValues"`
	OOMBumpUpRatio      *resource.Quantity     `json:"oomBumpUpRatio"`
	OOMMinBumpUp        *resource.Quantity     `json:"oomMinBumpUp"`

	MemoryAggregationIntervalSeconds *int32         `json:"memoryAggregationIntervalSeconds"`
	MemoryAggregationIntervalCount   *int64         `json:"memoryAggregationIntervalCount"`
	StartupBoost                     map[string]any `json:"startupBoost"`
}

// Status is an autoscaler's status.
type Status struct {
	Recommendation Recommendation `json:"recommendation"`
	Conditions     []Condition    `json:"conditions,omitempty"`
}

// Recommendation has an entry for each container that has been measured.
type Recommendation struct {
	ContainerRecommendations []ContainerRecommendation `json:"containerRecommendations,omitempty"`
}

// ContainerRecommendation gives the requests to set, and the range within which those of a running pod may stay.
type ContainerRecommendation struct {
	ContainerName  string              `json:"containerName"`
	Target         corev1.ResourceList `json:"target"`
	LowerBound     corev1.ResourceList `json:"lowerBound,omitempty"`
	UpperBound     corev1.ResourceList `json:"upperBound,omitempty"`
	UncappedTarget corev1.ResourceList `json:"uncappedTarget,omitempty"`
}

// Condition differs from metav1.Condition in that it needs no reason or message.
type Condition struct {
	Type               string                 `json:"type"`
	Status             corev1.ConditionStatus `json:"status"`
	LastTransitionTime metav1.Time            `json:"lastTransitionTime"`
	Reason             string                 `json:"reason,omitempty"`
	Message            string                 `json:"message,omitempty"`
}

// Decode reads an Autoscaler or a Checkpoint.
func Decode[T Autoscaler | Checkpoint](obj *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	// As a custom resource it was decoded with no knowledge of its quantities.
	data, err := json.Marshal(obj.Object)
	if err = cmp.Or(err, codec.InspectJSON(data, typed)); err != nil {
		return typed, err
	}
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed)
}

// Condition returns the condition of a type, or a zero one.
func (s Status) Condition(conditionType string) Condition {
	for _, c := range s.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return Condition{}
}

// PolicyFor returns the policy that names a container, or else the one for "*".
func (s Spec) PolicyFor(container string) (policy ContainerPolicy) {
	for _, p := range s.ResourcePolicy.ContainerPolicies {
		switch p.ContainerName {
		case container:
			return p
		case "*":
			policy = p
		}
	}
	return policy
}

// Controls reports whether the autoscaler may size a resource of the container.
func (p ContainerPolicy) Controls(name corev1.ResourceName) bool {
	return p.Mode != Off && (p.ControlledResources == nil || slices.Contains(*p.ControlledResources, name))
}
