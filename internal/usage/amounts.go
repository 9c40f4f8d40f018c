package usage

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	volumehelper "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	resourcev1alpha3 "github.com/pinnace-k8s/pinnace/internal/api/resource/v1alpha3"
	resourcev1beta1 "github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

const (
	storageClassInfix = ".storageclass.storage.k8s.io/"
	deviceClassSuffix = ".deviceclass.resource.k8s.io/devices"
	// mostDevices is all that one claim can be given, and so the cost of asking for all devices.
	mostDevices = 32
)

func addService(amounts corev1.ResourceList, service *corev1.Service) {
	balanced := service.Spec.Type == corev1.ServiceTypeLoadBalancer
	if balanced {
		amounts[corev1.ResourceServicesLoadBalancers] = count(1)
	}
	everyPort := service.Spec.Type == corev1.ServiceTypeNodePort || balanced && ptr.Deref(service.Spec.AllocateLoadBalancerNodePorts, true)
	var nodePorts int64
	for _, port := range service.Spec.Ports {
		if everyPort || balanced && port.NodePort != 0 {
			nodePorts++
		}
	}
	amounts[corev1.ResourceServicesNodePorts] = count(nodePorts)
}

func addVolumeClaim(amounts corev1.ResourceList, claim *corev1.PersistentVolumeClaim) {
	// A volume that has begun to grow keeps its size, even if the claim then asks for less.
	size := claim.Spec.Resources.Requests[corev1.ResourceStorage].DeepCopy()
	if allocated := claim.Status.AllocatedResources[corev1.ResourceStorage].DeepCopy(); allocated.Cmp(size) > 0 {
		size = allocated
	}
	size.RoundUp(resource.Scale(0))
	amounts[corev1.ResourceRequestsStorage] = size
	if class := volumehelper.GetPersistentVolumeClaimClass(claim); class != "" {
		prefix := corev1.ResourceName(class + storageClassInfix)
		amounts[prefix+corev1.ResourcePersistentVolumeClaims], amounts[prefix+corev1.ResourceRequestsStorage] = count(1), size
	}
}

func addDeviceClaim(amounts corev1.ResourceList, obj client.Object) {
	add := func(class string, all bool, devices int64) {
		if all {
			devices = mostDevices
		}
		entry := corev1.ResourceName(class + deviceClassSuffix)
		amounts[entry] = count(amounts.Name(entry, resource.DecimalSI).Value() + devices)
	}
	switch claim := obj.(type) {
	case *resourcev1beta1.ResourceClaim:
		for _, request := range claim.Spec.Devices.Requests {
			add(request.DeviceClassName, request.AllocationMode == "All", request.Count)
		}
	case *resourcev1alpha3.ResourceClaim:
		for _, request := range claim.Spec.Devices.Requests {
			add(request.DeviceClassName, request.AllocationMode == "All", request.Count)
		}
	}
}
