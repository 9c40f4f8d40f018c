package podspec

import (
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// The rules in this file are for storage that both a pod and a PersistentVolume can name.

const (
	maxLUN           = 255
	maxPartition     = 255
	maxQuobyteTenant = 64
)

var iscsiName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`iqn\.\d{4}-\d{2}\.[[:alnum:].-]+:[^,;*&$|\s]+$|^eui.[[:alnum:]]{16}$|^naa.[[:alnum:]]{32}$`)
})

// required refuses each empty field. Its arguments are names and values in turn.
func required(path *field.Path, namesAndValues ...string) field.ErrorList {
	var p kinds.Problems
	for pair := range slices.Chunk(namesAndValues, 2) {
		p.Require(path.Child(pair[0]), pair[1])
	}
	return p.Errors
}

// ValidateHostPath checks a host path.
func ValidateHostPath(v *corev1.HostPathVolumeSource, path *field.Path) field.ErrorList {
	if v.Path == "" {
		return required(path, "path", v.Path)
	}
	return append(ValidateNoBacksteps(v.Path, path.Child("path")), kinds.NilOrOneOf(path.Child("type"), v.Type,
		corev1.HostPathUnset, corev1.HostPathBlockDev, corev1.HostPathCharDev, corev1.HostPathDirectory,
		corev1.HostPathDirectoryOrCreate, corev1.HostPathFile, corev1.HostPathFileOrCreate, corev1.HostPathSocket)...)
}

// ValidateGCEPersistentDisk checks a Google Compute Engine disk.
func ValidateGCEPersistentDisk(v *corev1.GCEPersistentDiskVolumeSource, path *field.Path) field.ErrorList {
	return append(required(path, "pdName", v.PDName), validatePartition(v.Partition, path)...)
}

// ValidateAWSElasticBlockStore checks an Amazon disk.
func ValidateAWSElasticBlockStore(v *corev1.AWSElasticBlockStoreVolumeSource, path *field.Path) field.ErrorList {
	return append(required(path, "volumeID", v.VolumeID), validatePartition(v.Partition, path)...)
}

func validatePartition(partition int32, path *field.Path) field.ErrorList {
	var p kinds.Problems
	if partition != 0 {
		p.Between(path.Child("partition"), int64(partition), 1, maxPartition)
	}
	return p.Errors
}

// ValidateNFS checks an NFS export.
func ValidateNFS(v *corev1.NFSVolumeSource, path *field.Path) field.ErrorList {
	errs := required(path, "server", v.Server, "path", v.Path)
	if !strings.HasPrefix(v.Path, "/") {
		errs = append(errs, field.Invalid(path.Child("path"), v.Path, "must be an absolute path"))
	}
	return errs
}

// ValidateISCSI checks an iSCSI disk.
func ValidateISCSI(v *corev1.ISCSIVolumeSource, path *field.Path) field.ErrorList {
	var p kinds.Problems
	p.Require(path.Child("targetPortal"), v.TargetPortal)
	p.RequireValid(path.Child("iqn"), v.IQN, isISCSIName)
	p.Between(path.Child("lun"), int64(v.Lun), 0, maxLUN)
	if (v.DiscoveryCHAPAuth || v.SessionCHAPAuth) && v.SecretRef == nil {
		p.Missing(path.Child("secretRef"), "")
	}
	if v.InitiatorName != nil {
		p.Invalid(path.Child("initiatorname"), *v.InitiatorName, isISCSIName(*v.InitiatorName)...)
	}
	return p.Errors
}

func isISCSIName(name string) []string {
	switch {
	case !slices.Contains([]string{"iqn", "eui", "naa"}, name[:min(3, len(name))]):
		return []string{"must be valid format starting with iqn, eui, or naa"}
	case !iscsiName().MatchString(name):
		return []string{"must be valid format"}
	}
	return nil
}

// ValidateFC checks a Fibre Channel disk.
func ValidateFC(v *corev1.FCVolumeSource, path *field.Path) field.ErrorList {
	var p kinds.Problems
	if len(v.TargetWWNs) == 0 {
		if len(v.WWIDs) == 0 {
			p.Missing(path.Child("targetWWNs"), "must specify either targetWWNs or wwids, but not both")
		}
		return p.Errors
	}
	if len(v.WWIDs) > 0 {
		p.Invalid(path.Child("targetWWNs"), v.TargetWWNs, "targetWWNs and wwids can not be specified simultaneously")
	}
	if v.Lun == nil {
		p.Missing(path.Child("lun"), "lun is required if targetWWNs is specified")
	} else {
		p.Between(path.Child("lun"), int64(*v.Lun), 0, maxLUN)
	}
	return p.Errors
}

// ValidateGlusterfs checks a Gluster volume.
func ValidateGlusterfs(v *corev1.GlusterfsVolumeSource, path *field.Path) field.ErrorList {
	return required(path, "endpoints", v.EndpointsName, "path", v.Path)
}

// ValidateFlocker checks a Flocker data set.
func ValidateFlocker(v *corev1.FlockerVolumeSource, path *field.Path) field.ErrorList {
	var p kinds.Problems
	switch countSet(v.DatasetName != "", v.DatasetUUID != "") {
	case 0:
		p.Missing(path, "one of datasetName and datasetUUID is required")
	case 2:
		p.Invalid(path, "resource", "datasetName and datasetUUID can not be specified simultaneously")
	}
	if strings.Contains(v.DatasetName, "/") {
		p.Invalid(path.Child("datasetName"), v.DatasetName, "must not contain '/'")
	}
	return p.Errors
}

// ValidateCephMonitors checks the monitors of the Ceph source at path.
func ValidateCephMonitors(monitors []string, path *field.Path) field.ErrorList {
	if len(monitors) == 0 {
		return field.ErrorList{field.Required(path.Child("monitors"), "")}
	}
	return nil
}

// ValidateRBD checks a Ceph block device.
func ValidateRBD(v *corev1.RBDVolumeSource, path *field.Path) field.ErrorList {
	return append(ValidateCephMonitors(v.CephMonitors, path), required(path, "image", v.RBDImage)...)
}

func validateCinder(v *corev1.CinderVolumeSource, path *field.Path) field.ErrorList {
	return append(required(path, "volumeID", v.VolumeID), validateSecretRef(v.SecretRef, path)...)
}

func validateSecretRef(ref *corev1.LocalObjectReference, path *field.Path) field.ErrorList {
	if ref == nil {
		return nil
	}
	return required(path.Child("secretRef"), "name", ref.Name)
}

// ValidateQuobyte checks a Quobyte volume.
func ValidateQuobyte(v *corev1.QuobyteVolumeSource, path *field.Path) field.ErrorList {
	const pairs = "must be a host:port pair or multiple pairs separated by commas"
	var p kinds.Problems
	switch {
	case v.Registry == "":
		p.Missing(path.Child("registry"), pairs)
	case len(v.Tenant) > maxQuobyteTenant:
		p.Missing(path.Child("tenant"), "must be a UUID and may not exceed a length of 64 characters")
	default:
		for address := range strings.SplitSeq(v.Registry, ",") {
			if _, _, err := net.SplitHostPort(address); err != nil {
				p.Invalid(path.Child("registry"), v.Registry, pairs)
			}
		}
	}
	p.Require(path.Child("volume"), v.Volume)
	return p.Errors
}

// ValidateFlex checks a FlexVolume.
func ValidateFlex(v *corev1.FlexVolumeSource, path *field.Path) field.ErrorList {
	errs := required(path, "driver", v.Driver)
	for _, key := range slices.Sorted(maps.Keys(v.Options)) {
		domain, _, _ := strings.Cut("."+strings.ToLower(key), "/")
		if strings.HasSuffix(domain, ".kubernetes.io") || strings.HasSuffix(domain, ".k8s.io") {
			errs = append(errs, field.Invalid(path.Child("options").Key(key), key, "kubernetes.io and k8s.io namespaces are reserved"))
		}
	}
	return errs
}

// ValidateAzureFile checks an Azure file share.
func ValidateAzureFile(v *corev1.AzureFileVolumeSource, path *field.Path) field.ErrorList {
	return required(path, "secretName", v.SecretName, "shareName", v.ShareName)
}

// ValidateAzureDisk checks an Azure disk that has its defaults.
func ValidateAzureDisk(v *corev1.AzureDiskVolumeSource, path *field.Path) field.ErrorList {
	errs := slices.Concat(
		required(path, "diskName", v.DiskName, "diskURI", v.DataDiskURI),
		kinds.NilOrOneOf(path.Child("cachingMode"), v.CachingMode,
			corev1.AzureDataDiskCachingNone, corev1.AzureDataDiskCachingReadOnly, corev1.AzureDataDiskCachingReadWrite),
		kinds.NilOrOneOf(path.Child("kind"), v.Kind, corev1.AzureDedicatedBlobDisk, corev1.AzureManagedDisk, corev1.AzureSharedBlobDisk),
	)
	prefix, rest := "https://", "{account-name}.blob.core.windows.net/{container-name}/{disk-name}.vhd"
	if *v.Kind == corev1.AzureManagedDisk {
		prefix, rest = "/subscriptions/", "{sub-id}/resourcegroups/{group-name}/providers/microsoft.compute/disks/{disk-id}"
	}
	if !strings.HasPrefix(v.DataDiskURI, prefix) {
		errs = append(errs, field.NotSupported(path.Child("diskURI"), v.DataDiskURI, []string{prefix + rest}))
	}
	return errs
}

// ValidateVsphere checks a vSphere disk.
func ValidateVsphere(v *corev1.VsphereVirtualDiskVolumeSource, path *field.Path) field.ErrorList {
	return required(path, "volumePath", v.VolumePath)
}

// ValidatePhoton checks a Photon disk.
func ValidatePhoton(v *corev1.PhotonPersistentDiskVolumeSource, path *field.Path) field.ErrorList {
	return required(path, "pdID", v.PdID)
}

// ValidatePortworx checks a Portworx volume.
func ValidatePortworx(v *corev1.PortworxVolumeSource, path *field.Path) field.ErrorList {
	return required(path, "volumeID", v.VolumeID)
}

// ValidateScaleIO checks a ScaleIO volume.
func ValidateScaleIO(v *corev1.ScaleIOVolumeSource, path *field.Path) field.ErrorList {
	return required(path, "gateway", v.Gateway, "system", v.System, "volumeName", v.VolumeName)
}

// ValidateStorageOS checks a StorageOS volume.
func ValidateStorageOS(v *corev1.StorageOSVolumeSource, path *field.Path) field.ErrorList {
	var p kinds.Problems
	p.RequireValid(path.Child("volumeName"), v.VolumeName, validation.IsDNS1123Label)
	p.EmptyOrValid(path.Child("volumeNamespace"), v.VolumeNamespace, validation.IsDNS1123Label)
	return append(p.Errors, validateSecretRef(v.SecretRef, path)...)
}

func validateInlineCSI(v *corev1.CSIVolumeSource, path *field.Path) field.ErrorList {
	p := kinds.Problems{Errors: ValidateDriverName(path.Child("driver"), v.Driver)}
	if ref := v.NodePublishSecretRef; ref != nil && p.Require(path.Child("nodePublishSecretRef", "name"), ref.Name) {
		p.Invalid(path.Child("name"), ref.Name, validation.IsDNS1123Subdomain(ref.Name)...)
	}
	return p.Errors
}
