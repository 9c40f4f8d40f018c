package volumespec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

// source is one of a spec's source fields that is set.
type source struct {
	name     string
	validate func(*field.Path) field.ErrorList
}

// checkedAs and refusedAs give the source's name in errors, which Kubernetes misspells for one source each.
func (s source) checkedAs() string {
	return strings.Replace(s.name, "gcePersistentDisk", "persistentDisk", 1)
}
func (s source) refusedAs() string { return strings.Replace(s.name, "cephfs", "cephFS", 1) }

func ifSet[T any](name string, value *T, check func(*T, *field.Path) field.ErrorList) []source {
	if value == nil {
		return nil
	}
	return []source{{name, func(path *field.Path) field.ErrorList { return check(value, path) }}}
}

// sourcesOf lists the sources that are set. Where there are several, the order decides which are refused.
func sourcesOf(s *corev1.PersistentVolumeSource, volumeName string) []source {
	return slices.Concat(
		ifSet("hostPath", s.HostPath, podspec.ValidateHostPath),
		ifSet("gcePersistentDisk", s.GCEPersistentDisk, podspec.ValidateGCEPersistentDisk),
		ifSet("awsElasticBlockStore", s.AWSElasticBlockStore, podspec.ValidateAWSElasticBlockStore),
		ifSet("glusterfs", s.Glusterfs, validateGlusterfs),
		ifSet("flocker", s.Flocker, podspec.ValidateFlocker),
		ifSet("nfs", s.NFS, podspec.ValidateNFS),
		ifSet("rbd", s.RBD, func(v *corev1.RBDPersistentVolumeSource, path *field.Path) field.ErrorList {
			return podspec.ValidateRBD(&corev1.RBDVolumeSource{CephMonitors: v.CephMonitors, RBDImage: v.RBDImage}, path)
		}),
		ifSet("quobyte", s.Quobyte, podspec.ValidateQuobyte),
		ifSet("cephfs", s.CephFS, func(v *corev1.CephFSPersistentVolumeSource, path *field.Path) field.ErrorList {
			return podspec.ValidateCephMonitors(v.Monitors, path)
		}),
		ifSet("iscsi", s.ISCSI, func(v *corev1.ISCSIPersistentVolumeSource, path *field.Path) field.ErrorList {
			return validateISCSI(v, volumeName, path)
		}),
		ifSet("cinder", s.Cinder, validateCinder),
		ifSet("fc", s.FC, podspec.ValidateFC),
		ifSet("flexVolume", s.FlexVolume, func(v *corev1.FlexPersistentVolumeSource, path *field.Path) field.ErrorList {
			return podspec.ValidateFlex(&corev1.FlexVolumeSource{Driver: v.Driver, Options: v.Options}, path)
		}),
		ifSet("azureFile", s.AzureFile, validateAzureFile),
		ifSet("vsphereVolume", s.VsphereVolume, podspec.ValidateVsphere),
		ifSet("photonPersistentDisk", s.PhotonPersistentDisk, podspec.ValidatePhoton),
		ifSet("portworxVolume", s.PortworxVolume, podspec.ValidatePortworx),
		ifSet("azureDisk", s.AzureDisk, podspec.ValidateAzureDisk),
		ifSet("scaleIO", s.ScaleIO, func(v *corev1.ScaleIOPersistentVolumeSource, path *field.Path) field.ErrorList {
			return podspec.ValidateScaleIO(&corev1.ScaleIOVolumeSource{Gateway: v.Gateway, System: v.System, VolumeName: v.VolumeName}, path)
		}),
		ifSet("local", s.Local, validateLocal),
		ifSet("storageos", s.StorageOS, validateStorageOS),
		ifSet("csi", s.CSI, validateCSI),
	)
}

// TakesMountOptions reports whether a source may be given mount options by annotation.
func TakesMountOptions(s *corev1.PersistentVolumeSource) bool {
	return slices.ContainsFunc(sourcesOf(s, ""), func(set source) bool {
		return slices.Contains([]string{
			"awsElasticBlockStore", "azureDisk", "azureFile", "cephfs", "cinder", "gcePersistentDisk", "glusterfs", "iscsi",
			"nfs", "photonPersistentDisk", "quobyte", "rbd", "vsphereVolume",
		}, set.name)
	})
}

func validateGlusterfs(v *corev1.GlusterfsPersistentVolumeSource, path *field.Path) field.ErrorList {
	errs := podspec.ValidateGlusterfs(&corev1.GlusterfsVolumeSource{EndpointsName: v.EndpointsName, Path: v.Path}, path)
	switch namespace, at := v.EndpointsNamespace, path.Child("endpointsNamespace"); {
	case namespace == nil:
		return errs
	case *namespace == "":
		return append(errs, field.Invalid(at, "", "if the endpointnamespace is set, it must be a valid namespace name"))
	default:
		return append(errs, kinds.DNSLabel(at, *namespace)...)
	}
}

func validateISCSI(v *corev1.ISCSIPersistentVolumeSource, volumeName string, path *field.Path) field.ErrorList {
	var p kinds.Problems
	if v.TargetPortal != "" && v.InitiatorName != nil && len(volumeName+":"+v.TargetPortal) > 64 {
		p.Invalid(path.Child("targetportal"), v.TargetPortal,
			"Total length of <volume name>:<iscsi.targetPortal> must be under 64 characters if iscsi.initiatorName is specified.")
	}
	inPod := corev1.ISCSIVolumeSource{
		TargetPortal: v.TargetPortal, IQN: v.IQN, Lun: v.Lun, InitiatorName: v.InitiatorName,
		DiscoveryCHAPAuth: v.DiscoveryCHAPAuth, SessionCHAPAuth: v.SessionCHAPAuth,
	}
	if v.SecretRef != nil {
		inPod.SecretRef = &corev1.LocalObjectReference{Name: v.SecretRef.Name}
		p.Require(path.Child("secretRef", "name"), v.SecretRef.Name)
	}
	return append(p.Errors, podspec.ValidateISCSI(&inPod, path)...)
}

func validateCinder(v *corev1.CinderPersistentVolumeSource, path *field.Path) field.ErrorList {
	var p kinds.Problems
	p.Require(path.Child("volumeID"), v.VolumeID)
	if v.SecretRef != nil {
		p.Require(path.Child("secretRef", "name"), v.SecretRef.Name)
		p.Require(path.Child("secretRef", "namespace"), v.SecretRef.Namespace)
	}
	return p.Errors
}

func validateAzureFile(v *corev1.AzureFilePersistentVolumeSource, path *field.Path) field.ErrorList {
	p := kinds.Problems{
		Errors: podspec.ValidateAzureFile(&corev1.AzureFileVolumeSource{SecretName: v.SecretName, ShareName: v.ShareName}, path),
	}
	if v.SecretNamespace != nil {
		p.Require(path.Child("secretNamespace"), *v.SecretNamespace)
	}
	return p.Errors
}

func validateLocal(v *corev1.LocalVolumeSource, path *field.Path) field.ErrorList {
	var p kinds.Problems
	p.Require(path.Child("path"), v.Path)
	return append(p.Errors, podspec.ValidateNoBacksteps(v.Path, path.Child("path"))...)
}

func validateStorageOS(v *corev1.StorageOSPersistentVolumeSource, path *field.Path) field.ErrorList {
	inPod := corev1.StorageOSVolumeSource{VolumeName: v.VolumeName, VolumeNamespace: v.VolumeNamespace}
	if v.SecretRef == nil {
		return podspec.ValidateStorageOS(&inPod, path)
	}
	inPod.SecretRef = &corev1.LocalObjectReference{Name: v.SecretRef.Name}
	p := kinds.Problems{Errors: podspec.ValidateStorageOS(&inPod, path)}
	p.Require(path.Child("secretRef", "namespace"), v.SecretRef.Namespace)
	return p.Errors
}

func validateCSI(v *corev1.CSIPersistentVolumeSource, path *field.Path) field.ErrorList {
	p := kinds.Problems{Errors: podspec.ValidateDriverName(path.Child("driver"), v.Driver)}
	p.Require(path.Child("volumeHandle"), v.VolumeHandle)
	secret := func(name string, ref *corev1.SecretReference) {
		if ref != nil {
			p.RequireValid(path.Child(name, "name"), ref.Name, validation.IsDNS1123Subdomain)
			p.RequireValid(path.Child(name, "namespace"), ref.Namespace, validation.IsDNS1123Label)
		}
	}
	secret("controllerPublishSecretRef", v.ControllerPublishSecretRef)
	secret("controllerExpandSecretRef", v.ControllerExpandSecretRef)
	secret("nodePublishSecretRef", v.NodePublishSecretRef)
	secret("nodeExpandSecretRef", v.NodeExpandSecretRef)
	return p.Errors
}
