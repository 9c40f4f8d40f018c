package usage

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	volumehelper "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	resourceapi "github.com/pinnace-k8s/pinnace/internal/api/resource"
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

// addDeviceClaim counts, for each class, the most that a request could take of it.
func addDeviceClaim(amounts corev1.ResourceList, obj client.Object) {
	for _, request := range resourceapi.Requests(obj) {
		most := map[string]int64{}
		for _, way := range request.Ways() {
			if way.AllocationMode == resourcev1beta1.DeviceAllocationModeAll {
				way.Count = mostDevices
			}
			most[way.DeviceClassName] = max(most[way.DeviceClassName], way.Count)
		}
		for class, devices := range most {
			entry := corev1.ResourceName(class + deviceClassSuffix)
			amounts[entry] = count(amounts.Name(entry, resource.DecimalSI).Value() + devices)
		}
	}
}
