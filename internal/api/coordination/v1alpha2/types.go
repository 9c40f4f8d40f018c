// Package v1alpha2 holds the types of coordination.k8s.io/v1alpha2 as Kubernetes 1.32 has them.
package v1alpha2

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/api/wire"
)

// SchemeGroupVersion names this version of the group.
var SchemeGroupVersion = schema.GroupVersion{Group: coordinationv1.GroupName, Version: "v1alpha2"}

// LeaseCandidate is a process's offer to hold a Lease.
type LeaseCandidate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty" wire:"1"`
	Spec              LeaseCandidateSpec `json:"spec" wire:"2"`
}

// LeaseCandidateSpec names the Lease, and gives what candidates are ranked by.
type LeaseCandidateSpec struct {
	LeaseName        string                                  `json:"leaseName" wire:"1"`
	PingTime         *metav1.MicroTime                       `json:"pingTime,omitempty" wire:"2"`
	RenewTime        *metav1.MicroTime                       `json:"renewTime,omitempty" wire:"3"`
	BinaryVersion    string                                  `json:"binaryVersion" wire:"4"`
	EmulationVersion string                                  `json:"emulationVersion,omitempty" wire:"5"`
	Strategy         coordinationv1.CoordinatedLeaseStrategy `json:"strategy,omitempty" wire:"6"`
}

// These methods make the kind a runtime.Object with a protobuf form.

func (o *LeaseCandidate) DeepCopy() *LeaseCandidate      { return wire.DeepCopy(o) }
func (o *LeaseCandidate) DeepCopyObject() runtime.Object { return o.DeepCopy() }
func (o *LeaseCandidate) Marshal() ([]byte, error)       { return wire.Marshal(o) }
func (o *LeaseCandidate) Unmarshal(data []byte) error    { return wire.Unmarshal(data, o) }
func (o *LeaseCandidate) Reset()                         { *o = LeaseCandidate{} }
