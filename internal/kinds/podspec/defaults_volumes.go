package podspec

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/claimspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const defaultTokenSeconds = 3600

func defaultVolume(r *release.Release, v *corev1.VolumeSource) {
	if *v == (corev1.VolumeSource{}) {
		v.EmptyDir = &corev1.EmptyDirVolumeSource{}
	}
	if v.HostPath != nil {
		kinds.DefaultPointer(&v.HostPath.Type, corev1.HostPathUnset)
	}
	if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
		claimspec.Default(&v.Ephemeral.VolumeClaimTemplate.Spec)
	}
	if v.Image != nil && v.Image.PullPolicy == "" && r.Enabled("ImageVolume") {
		v.Image.PullPolicy = defaultPullPolicy(v.Image.Reference)
	}
	defaultFileVolume(v)
	defaultDiskVolume(v)
}

func defaultFileVolume(v *corev1.VolumeSource) {
	if v.Secret != nil {
		kinds.DefaultPointer(&v.Secret.DefaultMode, corev1.SecretVolumeSourceDefaultMode)
	}
	if v.ConfigMap != nil {
		kinds.DefaultPointer(&v.ConfigMap.DefaultMode, corev1.ConfigMapVolumeSourceDefaultMode)
	}
	if v.DownwardAPI != nil {
		kinds.DefaultPointer(&v.DownwardAPI.DefaultMode, corev1.DownwardAPIVolumeSourceDefaultMode)
		defaultDownwardFiles(v.DownwardAPI.Items)
	}
	if v.Projected == nil {
		return
	}
	kinds.DefaultPointer(&v.Projected.DefaultMode, corev1.ProjectedVolumeSourceDefaultMode)
	for _, source := range v.Projected.Sources {
		if source.DownwardAPI != nil {
			defaultDownwardFiles(source.DownwardAPI.Items)
		}
		if source.ServiceAccountToken != nil {
			kinds.DefaultPointer(&source.ServiceAccountToken.ExpirationSeconds, defaultTokenSeconds)
		}
	}
}

func defaultDownwardFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		defaultFieldRef(file.FieldRef)
	}
}

func defaultDiskVolume(v *corev1.VolumeSource) {
	if v.ISCSI != nil {
		v.ISCSI.ISCSIInterface = cmp.Or(v.ISCSI.ISCSIInterface, "default")
	}
	if rbd := v.RBD; rbd != nil {
		rbd.RBDPool = cmp.Or(rbd.RBDPool, "rbd")
		rbd.RadosUser = cmp.Or(rbd.RadosUser, "admin")
		rbd.Keyring = cmp.Or(rbd.Keyring, "/etc/ceph/keyring")
	}
	if v.AzureDisk != nil {
		DefaultAzureDisk(v.AzureDisk)
	}
	if v.ScaleIO != nil {
		v.ScaleIO.StorageMode = cmp.Or(v.ScaleIO.StorageMode, "ThinProvisioned")
		v.ScaleIO.FSType = cmp.Or(v.ScaleIO.FSType, "xfs")
	}
}

// DefaultAzureDisk fills in the unset fields of an Azure disk.
func DefaultAzureDisk(disk *corev1.AzureDiskVolumeSource) {
	kinds.DefaultPointer(&disk.CachingMode, corev1.AzureDataDiskCachingReadWrite)
	kinds.DefaultPointer(&disk.Kind, corev1.AzureSharedBlobDisk)
	kinds.DefaultPointer(&disk.FSType, "ext4")
	kinds.DefaultPointer(&disk.ReadOnly, false)
}
