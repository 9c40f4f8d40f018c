package podspec

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds/claimspec"
)

const maxISCSIInterfaceLength = 64

func (c *checker) allVolumes(path *field.Path) {
	c.volumes = make(map[string]*corev1.VolumeSource, len(c.spec.Volumes))
	created := seen{}
	for i := range c.spec.Volumes {
		if claim := c.ephemeralClaimName(&c.spec.Volumes[i]); claim != "" {
			created[claim] = true
		}
	}
	for i := range c.spec.Volumes {
		volume, at, before := &c.spec.Volumes[i], path.Index(i), len(c.Errors)
		c.volumeSource(at, volume)
		c.RequireValid(at.Child("name"), volume.Name, validation.IsDNS1123Label)
		if c.volumes[volume.Name] != nil {
			c.Add(field.Duplicate(at.Child("name"), volume.Name))
		}
		if len(c.Errors) == before {
			c.volumes[volume.Name] = &volume.VolumeSource
		}
		if claim := volume.PersistentVolumeClaim; claim != nil && created[claim.ClaimName] {
			c.Invalid(at.Child("persistentVolumeClaim", "claimName"), claim.ClaimName, "must not reference a PVC that gets created for an ephemeral volume")
		}
	}
}

// ephemeralClaimName is the name of the claim that an ephemeral volume gets, or empty if that is not known yet.
func (c *checker) ephemeralClaimName(volume *corev1.Volume) string {
	if volume.Ephemeral == nil || c.pod == nil || c.pod.Name == "" {
		return ""
	}
	return c.pod.Name + "-" + volume.Name
}

// volumeMember is one type of volume.
type volumeMember struct {
	name  string
	set   bool
	check func(at *field.Path)
}

// member pairs a source with its rule.
func member[S any](c *checker, name string, source *S, validate func(*S, *field.Path) field.ErrorList) volumeMember {
	return volumeMember{name, source != nil, func(at *field.Path) { c.Add(validate(source, at)...) }}
}

// volumeSource checks the first source that is set, and refuses the others. The order decides which is the first.
func (c *checker) volumeSource(path *field.Path, v *corev1.Volume) {
	u := union{checker: c, path: path, noun: "volume type"}
	for _, m := range []volumeMember{
		{"emptyDir", v.EmptyDir != nil, func(at *field.Path) { c.emptyDir(at, v.EmptyDir) }},
		member(c, "hostPath", v.HostPath, ValidateHostPath),
		{"gitRepo", v.GitRepo != nil, func(at *field.Path) {
			c.Require(at.Child("repository"), v.GitRepo.Repository)
			c.descendingPath(at.Child("directory"), v.GitRepo.Directory)
		}},
		{"gcePersistentDisk", v.GCEPersistentDisk != nil, func(*field.Path) {
			c.Add(ValidateGCEPersistentDisk(v.GCEPersistentDisk, path.Child("persistentDisk"))...)
		}},
		member(c, "awsElasticBlockStore", v.AWSElasticBlockStore, ValidateAWSElasticBlockStore),
		{"secret", v.Secret != nil, func(at *field.Path) {
			c.Require(at.Child("secretName"), v.Secret.SecretName)
			c.keyFiles(at, v.Secret.DefaultMode, v.Secret.Items)
		}},
		member(c, "nfs", v.NFS, ValidateNFS),
		{"iscsi", v.ISCSI != nil, func(at *field.Path) {
			c.Add(ValidateISCSI(v.ISCSI, at)...)
			if v.ISCSI.InitiatorName != nil && len(v.Name+":"+v.ISCSI.TargetPortal) > maxISCSIInterfaceLength {
				c.Invalid(path.Child("name"), v.Name,
					"Total length of <volume name>:<iscsi.targetPortal> must be under 64 characters if iscsi.initiatorName is specified.")
			}
		}},
		member(c, "glusterfs", v.Glusterfs, ValidateGlusterfs),
		member(c, "flocker", v.Flocker, ValidateFlocker),
		{"persistentVolumeClaim", v.PersistentVolumeClaim != nil, func(at *field.Path) {
			c.Require(at.Child("claimName"), v.PersistentVolumeClaim.ClaimName)
		}},
		member(c, "rbd", v.RBD, ValidateRBD),
		member(c, "cinder", v.Cinder, validateCinder),
		{"cephFS", v.CephFS != nil, func(*field.Path) { c.Add(ValidateCephMonitors(v.CephFS.Monitors, path.Child("cephfs"))...) }},
		member(c, "quobyte", v.Quobyte, ValidateQuobyte),
		{"downwarAPI", v.DownwardAPI != nil, func(*field.Path) { c.downwardVolume(path.Child("downwardAPI"), v.DownwardAPI) }},
		member(c, "fc", v.FC, ValidateFC),
		member(c, "flexVolume", v.FlexVolume, ValidateFlex),
		{"configMap", v.ConfigMap != nil, func(at *field.Path) {
			c.Require(at.Child("name"), v.ConfigMap.Name)
			c.keyFiles(at, v.ConfigMap.DefaultMode, v.ConfigMap.Items)
		}},
		member(c, "azureFile", v.AzureFile, ValidateAzureFile),
		member(c, "vsphereVolume", v.VsphereVolume, ValidateVsphere),
		member(c, "photonPersistentDisk", v.PhotonPersistentDisk, ValidatePhoton),
		member(c, "portworxVolume", v.PortworxVolume, ValidatePortworx),
		member(c, "azureDisk", v.AzureDisk, ValidateAzureDisk),
		member(c, "storageos", v.StorageOS, ValidateStorageOS),
		{"projected", v.Projected != nil, func(at *field.Path) { c.projected(at, v.Projected) }},
		member(c, "scaleIO", v.ScaleIO, ValidateScaleIO),
		member(c, "csi", v.CSI, validateInlineCSI),
		{"ephemeral", v.Ephemeral != nil, func(*field.Path) { c.ephemeralVolume(path, v) }},
		{"image", v.Image != nil, func(at *field.Path) { c.imageVolume(at, v.Image) }},
	} {
		if u.first(m.name, m.set) {
			m.check(path.Child(m.name))
		}
	}
	u.requireOne()
}

func (c *checker) emptyDir(path *field.Path, dir *corev1.EmptyDirVolumeSource) {
	if dir.SizeLimit != nil && dir.SizeLimit.Sign() < 0 {
		c.Forbid(path.Child("sizeLimit"), "SizeLimit field must be a valid resource quantity")
	}
}

func (c *checker) imageVolume(path *field.Path, image *corev1.ImageVolumeSource) {
	if c.pod != nil {
		c.Require(path.Child("reference"), image.Reference)
	}
	c.pullPolicy(path.Child("pullPolicy"), image.PullPolicy)
}

func (c *checker) ephemeralVolume(path *field.Path, volume *corev1.Volume) {
	if at := path.Child("ephemeral", "volumeClaimTemplate"); volume.Ephemeral.VolumeClaimTemplate == nil {
		c.Missing(at, "")
	} else {
		c.claimTemplate(at, volume.Ephemeral.VolumeClaimTemplate)
	}
	if claim := c.ephemeralClaimName(volume); claim != "" && volume.Name != "" {
		for _, fault := range validation.IsDNS1123Subdomain(claim) {
			c.Invalid(path.Child("name"), volume.Name, fmt.Sprintf("PVC name %q: %s", claim, fault))
		}
	}
}

func (c *checker) claimTemplate(path *field.Path, template *corev1.PersistentVolumeClaimTemplate) {
	c.claimMetadata(path.Child("metadata"), &template.ObjectMeta)
	c.Add(claimspec.Validate(c.request, &template.Spec, path.Child("spec"))...)
}

// ValidateClaimMetadata checks the metadata in a template for claims, which may hold only labels and annotations.
func ValidateClaimMetadata(meta *metav1.ObjectMeta, path *field.Path) field.ErrorList {
	return problemsOf(func(c *checker) { c.claimMetadata(path, meta) })
}

func (c *checker) claimMetadata(at *field.Path, meta *metav1.ObjectMeta) {
	c.Add(apivalidation.ValidateAnnotations(meta.Annotations, at.Child("annotations"))...)
	c.Add(metavalidation.ValidateLabels(meta.Labels, at.Child("labels"))...)
	c.forbidSet(at, "cannot be set",
		setField{"name", meta.Name != ""}, setField{"generateName", meta.GenerateName != ""},
		setField{"namespace", meta.Namespace != ""}, setField{"selfLink", meta.GetSelfLink() != ""},
		setField{"uID", meta.UID != ""}, setField{"resourceVersion", meta.ResourceVersion != ""},
		setField{"generation", meta.Generation != 0}, setField{"creationTimestamp", !meta.CreationTimestamp.IsZero()},
		setField{"deletionTimestamp", meta.DeletionTimestamp != nil},
		setField{"deletionGracePeriodSeconds", meta.DeletionGracePeriodSeconds != nil},
		setField{"ownerReferences", meta.OwnerReferences != nil}, setField{"finalizers", meta.Finalizers != nil},
		setField{"managedFields", meta.ManagedFields != nil})
}
