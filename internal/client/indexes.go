package client

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// ByOwner finds objects by the UID of any of their owners.
var ByOwner = &Index{Keys: func(obj Object) []string {
	var uids []string
	for _, owner := range obj.GetOwnerReferences() {
		uids = append(uids, string(owner.UID))
	}
	return uids
}}

// PodsByNode finds pods by spec.nodeName; "" finds those that are not bound.
var PodsByNode = &Index{Keys: func(obj Object) []string { return []string{obj.(*corev1.Pod).Spec.NodeName} }}

// SlicesByService finds EndpointSlices by the "namespace/name" of their Service.
var SlicesByService = &Index{Keys: func(obj Object) []string {
	return []string{obj.GetNamespace() + "/" + obj.GetLabels()[discoveryv1.LabelServiceName]}
}}

// AttachmentsByNode finds VolumeAttachments by spec.nodeName.
var AttachmentsByNode = &Index{Keys: func(obj Object) []string { return []string{obj.(*storagev1.VolumeAttachment).Spec.NodeName} }}
