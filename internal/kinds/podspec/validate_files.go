package podspec

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

func (c *checker) fileMode(path *field.Path, mode *int32) {
	if mode != nil && (*mode < 0 || *mode > 0o777) {
		c.Invalid(path, *mode, "must be a number between 0 and 0777 (octal), both inclusive")
	}
}

// filePath checks where a file goes in a volume. The node keeps names that start with ".." for itself.
func (c *checker) filePath(path *field.Path, file string) {
	c.Require(path, file)
	c.descendingPath(path, file)
	if strings.HasPrefix(file, "..") && !strings.HasPrefix(file, "../") {
		c.Invalid(path, file, "must not start with '..'")
	}
}

// keyFiles checks the files that are made from a Secret or a ConfigMap.
func (c *checker) keyFiles(path *field.Path, defaultMode *int32, items []corev1.KeyToPath) {
	c.fileMode(path.Child("defaultMode"), defaultMode)
	for i, item := range items {
		at := path.Child("items").Index(i)
		c.Require(at.Child("key"), item.Key)
		c.filePath(at.Child("path"), item.Path)
		c.fileMode(at.Child("mode"), item.Mode)
	}
}

func (c *checker) downwardVolume(path *field.Path, volume *corev1.DownwardAPIVolumeSource) {
	c.fileMode(path.Child("defaultMode"), volume.DefaultMode)
	for _, file := range volume.Items {
		c.downwardFile(path, file)
	}
}

func (c *checker) downwardFile(path *field.Path, file corev1.DownwardAPIVolumeFile) {
	c.filePath(path.Child("path"), file.Path)
	switch {
	case file.FieldRef != nil:
		c.fieldRef(path.Child("fieldRef"), file.FieldRef, fileFields)
		if file.ResourceFieldRef != nil {
			c.Invalid(path, "resource", "fieldRef and resourceFieldRef can not be specified simultaneously")
		}
	case file.ResourceFieldRef != nil:
		c.resourceRef(path.Child("resourceFieldRef"), file.ResourceFieldRef, true)
	default:
		c.Missing(path, "one of fieldRef and resourceFieldRef is required")
	}
	c.fileMode(path.Child("mode"), file.Mode)
}

func (c *checker) projected(path *field.Path, volume *corev1.ProjectedVolumeSource) {
	c.fileMode(path.Child("defaultMode"), volume.DefaultMode)
	files := seen{}
	place := func(file, culprit string) {
		if file != "" && files.again(file) {
			c.Invalid(path, culprit, "conflicting duplicate paths")
		}
	}
	keys := func(at *field.Path, name string, items []corev1.KeyToPath) {
		c.Require(at.Child("name"), name)
		c.keyFiles(at, nil, items)
		for _, item := range items {
			place(item.Path, name)
		}
	}
	for i, s := range volume.Sources {
		at := path.Child("sources").Index(i)
		if s.Secret != nil {
			keys(at.Child("secret"), s.Secret.Name, s.Secret.Items)
		}
		if s.ConfigMap != nil {
			keys(at.Child("configMap"), s.ConfigMap.Name, s.ConfigMap.Items)
		}
		if s.DownwardAPI != nil {
			for _, file := range s.DownwardAPI.Items {
				c.downwardFile(at.Child("downwardAPI"), file)
				place(file.Path, file.Path)
			}
		}
		if token := s.ServiceAccountToken; token != nil {
			c.Add(kinds.TokenLifetime(at.Child("serviceAccountToken", "expirationSeconds"), token.ExpirationSeconds)...)
			c.filePath(path.Child("path"), token.Path)
		}
		if bundle := s.ClusterTrustBundle; bundle != nil {
			c.trustBundle(at.Child("clusterTrustBundle"), bundle)
			place(bundle.Path, bundle.Path)
		}
		if countSet(s.Secret != nil, s.ConfigMap != nil, s.DownwardAPI != nil, s.ServiceAccountToken != nil, s.ClusterTrustBundle != nil) > 1 {
			c.Forbid(at, "may not specify more than 1 volume type per source")
		}
	}
}

func (c *checker) tokensHaveAccount(path *field.Path) {
	for i, volume := range c.spec.Volumes {
		if c.spec.ServiceAccountName != "" || volume.Projected == nil {
			continue
		}
		for j, source := range volume.Projected.Sources {
			c.forbidSet(path.Index(i).Child("projected", "sources").Index(j), "must not be specified when serviceAccountName is not set",
				setField{"serviceAccountToken", source.ServiceAccountToken != nil})
		}
	}
}

func (c *checker) trustBundle(path *field.Path, bundle *corev1.ClusterTrustBundleProjection) {
	switch {
	case bundle.Name != nil && bundle.SignerName != nil:
		c.Invalid(path, bundle, "only one of name and signerName may be used")
	case bundle.Name != nil:
		name := *bundle.Name
		if name == "" {
			c.Missing(path.Child("name"), "must be a valid object name")
		}
		// What comes before the last colon names the signer.
		for _, fault := range validation.IsDNS1123Subdomain(name[strings.LastIndex(name, ":")+1:]) {
			c.Invalid(path.Child("name"), name, "not a valid clustertrustbundlename: "+fault)
		}
		if bundle.LabelSelector != nil {
			c.Invalid(path.Child("labelSelector"), bundle.LabelSelector, "labelSelector must be unset if name is specified")
		}
	case bundle.SignerName != nil:
		c.Add(ValidateSignerName(path.Child("signerName"), *bundle.SignerName)...)
		c.Add(kinds.ValidateSelector(path.Child("labelSelector"), bundle.LabelSelector)...)
	default:
		c.Missing(path, "either name or signerName must be specified")
	}
	c.filePath(path.Child("path"), bundle.Path)
}
