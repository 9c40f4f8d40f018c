package client

import storagev1beta1 "k8s.io/api/storage/v1beta1"

// VolumeAttributesClasses is known by its stored version, whichever is served.
var VolumeAttributesClasses = clusterScoped[*storagev1beta1.VolumeAttributesClass](storagev1beta1.SchemeGroupVersion, "volumeattributesclasses", "VolumeAttributesClass")
