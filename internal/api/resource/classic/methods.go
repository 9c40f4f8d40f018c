package classic

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinnace-k8s/pinnace/internal/api/wire"
)

// These methods make each kind a runtime.Object with a protobuf form.

func (o *DeviceClass) DeepCopy() *DeviceClass         { return wire.DeepCopy(o) }
func (o *DeviceClass) DeepCopyObject() runtime.Object { return o.DeepCopy() }
func (o *DeviceClass) Marshal() ([]byte, error)       { return wire.Marshal(o) }
func (o *DeviceClass) Unmarshal(data []byte) error    { return wire.Unmarshal(data, o) }
func (o *DeviceClass) Reset()                         { *o = DeviceClass{} }

func (o *ResourceClaim) DeepCopy() *ResourceClaim       { return wire.DeepCopy(o) }
func (o *ResourceClaim) DeepCopyObject() runtime.Object { return o.DeepCopy() }
func (o *ResourceClaim) Marshal() ([]byte, error)       { return wire.Marshal(o) }
func (o *ResourceClaim) Unmarshal(data []byte) error    { return wire.Unmarshal(data, o) }
func (o *ResourceClaim) Reset()                         { *o = ResourceClaim{} }

func (o *ResourceClaimTemplate) DeepCopy() *ResourceClaimTemplate { return wire.DeepCopy(o) }
func (o *ResourceClaimTemplate) DeepCopyObject() runtime.Object   { return o.DeepCopy() }
func (o *ResourceClaimTemplate) Marshal() ([]byte, error)         { return wire.Marshal(o) }
func (o *ResourceClaimTemplate) Unmarshal(data []byte) error      { return wire.Unmarshal(data, o) }
func (o *ResourceClaimTemplate) Reset()                           { *o = ResourceClaimTemplate{} }

func (o *PodSchedulingContext) DeepCopy() *PodSchedulingContext { return wire.DeepCopy(o) }
func (o *PodSchedulingContext) DeepCopyObject() runtime.Object  { return o.DeepCopy() }
func (o *PodSchedulingContext) Marshal() ([]byte, error)        { return wire.Marshal(o) }
func (o *PodSchedulingContext) Unmarshal(data []byte) error     { return wire.Unmarshal(data, o) }
func (o *PodSchedulingContext) Reset()                          { *o = PodSchedulingContext{} }
