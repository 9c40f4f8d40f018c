package release

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// gatedField ties a field to a gate, in every API version of its group. A version without the gate lacks the field.
type gatedField struct{ holder, name, gate string }

// gatedFields are those that no rule of their kind needs to look after.
var gatedFields = []gatedField{
	{"apps.DeploymentStatus", "terminatingReplicas", "DeploymentReplicaSetTerminatingReplicas"},
	{"apps.ReplicaSetStatus", "terminatingReplicas", "DeploymentReplicaSetTerminatingReplicas"},
	{"autoscaling.HPAScalingRules", "tolerance", "HPAConfigurableTolerance"},
	{"core.Container", "restartPolicyRules", "ContainerRestartRules"},
	{"core.ContainerStatus", "stopSignal", "ContainerStopSignals"},
	{"core.EnvVarSource", "fileKeyRef", "EnvFiles"},
	{"core.EphemeralContainer", "restartPolicyRules", "ContainerRestartRules"},
	{"core.Lifecycle", "stopSignal", "ContainerStopSignals"},
	{"core.PodCondition", "observedGeneration", "PodObservedGenerationTracking"},
	{"core.PodSpec", "hostnameOverride", "HostnameOverride"},
	{"core.PodStatus", "extendedResourceClaimStatus", "DRAExtendedResource"},
	{"core.PodStatus", "observedGeneration", "PodObservedGenerationTracking"},
	{"core.VolumeProjection", "podCertificate", "PodCertificateRequest"},
	{"discovery.EndpointHints", "forNodes", "PreferSameTrafficDistribution"},
	{"resource.AllocatedDeviceStatus", "shareID", "DRAConsumableCapacity"},
	{"resource.AllocationResult", "allocationTimestamp", "DRADeviceBindingConditions"},
	{"resource.AllocationResult", "controller", "DRAControlPlaneController"},
	{"resource.Device", "allNodes", "DRAPartitionableDevices"},
	{"resource.Device", "allowMultipleAllocations", "DRAConsumableCapacity"},
	{"resource.Device", "bindingConditions", "DRADeviceBindingConditions"},
	{"resource.Device", "bindingFailureConditions", "DRADeviceBindingConditions"},
	{"resource.Device", "bindsToNode", "DRADeviceBindingConditions"},
	{"resource.Device", "consumesCounters", "DRAPartitionableDevices"},
	{"resource.Device", "nodeName", "DRAPartitionableDevices"},
	{"resource.Device", "nodeSelector", "DRAPartitionableDevices"},
	{"resource.Device", "taints", "DRADeviceTaints"},
	{"resource.DeviceCapacity", "requestPolicy", "DRAConsumableCapacity"},
	{"resource.DeviceClassSpec", "extendedResourceName", "DRAExtendedResource"},
	{"resource.DeviceClassSpec", "suitableNodes", "DRAControlPlaneController"},
	{"resource.DeviceConstraint", "distinctAttribute", "DRAConsumableCapacity"},
	{"resource.DeviceRequest", "capacity", "DRAConsumableCapacity"},
	{"resource.DeviceRequest", "firstAvailable", "DRAPrioritizedList"},
	{"resource.DeviceRequest", "tolerations", "DRADeviceTaints"},
	{"resource.DeviceRequestAllocationResult", "bindingConditions", "DRADeviceBindingConditions"},
	{"resource.DeviceRequestAllocationResult", "bindingFailureConditions", "DRADeviceBindingConditions"},
	{"resource.DeviceRequestAllocationResult", "consumedCapacity", "DRAConsumableCapacity"},
	{"resource.DeviceRequestAllocationResult", "shareID", "DRAConsumableCapacity"},
	{"resource.DeviceRequestAllocationResult", "tolerations", "DRADeviceTaints"},
	{"resource.ResourceClaimSpec", "controller", "DRAControlPlaneController"},
	{"resource.ResourceClaimStatus", "deallocationRequested", "DRAControlPlaneController"},
	{"resource.ResourceSliceSpec", "perDeviceNodeSelection", "DRAPartitionableDevices"},
	{"resource.ResourceSliceSpec", "sharedCounters", "DRAPartitionableDevices"},
	{"storage.CSIDriverSpec", "nodeAllocatableUpdatePeriodSeconds", "MutableCSINodeAllocatableCount"},
	{"storage.VolumeError", "errorCode", "MutableCSINodeAllocatableCount"},
}

// gateOf returns "" for a field that is not in gatedFields.
func gateOf(holder reflect.Type, name string) string {
	typeName := holder.Name()
	switch typeName { // these hold the same fields as another type
	case "BasicDevice":
		typeName = "Device"
	case "DeviceSubRequest", "ExactDeviceRequest":
		typeName = "DeviceRequest"
	}
	for _, f := range gatedFields {
		if f.name == name && strings.HasSuffix(f.holder, typeName) && f.holder == path.Base(path.Dir(holder.PkgPath()))+"."+typeName {
			return f.gate
		}
	}
	return ""
}

func (r *Release) judgeUnknown() func(reflect.Type, string) (string, bool) {
	later := sync.OnceValue(r.version.laterFields)
	return func(holder reflect.Type, name string) (string, bool) {
		gate := gateOf(holder, name)
		_, hasGate := r.enabled[gate]
		return gate, gate != "" && !hasGate || slices.Contains(later()[holder.PkgPath()+"."+holder.Name()], name)
	}
}

func (r *Release) judgeUnused(holder reflect.Type, name string) (string, bool) {
	gate := gateOf(holder, name)
	on, hasGate := r.enabled[gate]
	return gate, hasGate && (!on || !slices.Contains(honoured, gate))
}

// DropUnknownFields clears the fields of a typed object that this version does not have, and returns their paths,
// such as spec.containers[0].restartPolicyRules.
func (r *Release) DropUnknownFields(obj runtime.Object) (dropped []string) {
	r.unknown.visit(obj, func(path *field.Path, _ string) bool {
		dropped = append(dropped, path.String())
		return true
	})
	slices.Sort(dropped)
	return dropped
}

// DropUnusedFields clears the fields whose gate is off, unless old, which may be nil, uses that gate. It also clears
// those whose gate is on and has no effect in Pinnace, and returns a warning for each of them.
func (r *Release) DropUnusedFields(obj, old runtime.Object) (warnings []string) {
	r.unused.visit(obj, func(path *field.Path, gate string) bool {
		if old != nil && r.uses(old, gate) {
			return false
		}
		if r.enabled[gate] {
			warnings = append(warnings, fmt.Sprintf("%s: dropped, because Pinnace does not implement the feature %s", path, gate))
		}
		return true
	})
	return warnings
}

func (r *Release) uses(obj runtime.Object, gate string) (found bool) {
	r.unused.visit(obj, func(_ *field.Path, other string) bool {
		found = found || other == gate
		return false
	})
	return found
}
