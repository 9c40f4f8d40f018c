package podspec

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds/claimspec"
)

func (w *warner) volumes(path *field.Path) {
	gitRepoFate := "v1.11"
	if w.request.AtLeast(33) {
		gitRepoFate += ", and disabled by default in v1.33+"
	}
	for i := range w.spec.Volumes {
		v, at := &w.spec.Volumes[i], path.Index(i)
		for _, old := range []struct {
			setField
			fate string
		}{
			{setField{"photonPersistentDisk", v.PhotonPersistentDisk != nil}, "v1.11, non-functional in v1.16+"},
			{setField{"gitRepo", v.GitRepo != nil}, gitRepoFate},
			{setField{"scaleIO", v.ScaleIO != nil}, "v1.16, non-functional in v1.22+"},
			{setField{"flocker", v.Flocker != nil}, "v1.22, non-functional in v1.25+"},
			{setField{"storageOS", v.StorageOS != nil}, "v1.22, non-functional in v1.25+"},
			{setField{"quobyte", v.Quobyte != nil}, "v1.22, non-functional in v1.25+"},
			{setField{"glusterfs", v.Glusterfs != nil}, "v1.25, non-functional in v1.26+"},
			{setField{"cephfs", v.CephFS != nil}, "v1.28, non-functional in v1.31+"},
			{setField{"rbd", v.RBD != nil}, "v1.28, non-functional in v1.31+"},
		} {
			if old.set {
				w.warn(at.Child(old.name), "deprecated in %s", old.fate)
			}
		}
		if v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil {
			w.warnings = append(w.warnings, claimspec.Warnings(&v.Ephemeral.VolumeClaimTemplate.Spec, at.Child("ephemeral", "volumeClaimTemplate", "spec"))...)
		}
	}
	for i := 0; i < len(w.spec.Volumes) && w.request.AtLeast(32); i++ {
		w.overlappingFiles(&w.spec.Volumes[i])
	}
}

// volumeFile is a file that a volume will hold. Source is set where a volume can have several.
type volumeFile struct {
	path, source string
}

func (f volumeFile) String() string {
	if f.source == "" {
		return fmt.Sprintf("%q", f.path)
	}
	return fmt.Sprintf("%q (%s)", f.path, f.source)
}

func keyFilesOf(items []corev1.KeyToPath, source string) []volumeFile {
	var files []volumeFile
	for _, item := range items {
		files = append(files, volumeFile{item.Path, source})
	}
	return files
}

func downwardFilesOf(items []corev1.DownwardAPIVolumeFile, source string) []volumeFile {
	var files []volumeFile
	for _, item := range items {
		files = append(files, volumeFile{item.Path, source})
	}
	return files
}

func projectedFilesOf(s corev1.VolumeProjection) []volumeFile {
	switch {
	case s.ConfigMap != nil:
		return keyFilesOf(s.ConfigMap.Items, fmt.Sprintf("ConfigMap %q", s.ConfigMap.Name))
	case s.Secret != nil:
		return keyFilesOf(s.Secret.Items, fmt.Sprintf("Secret %q", s.Secret.Name))
	case s.DownwardAPI != nil:
		return downwardFilesOf(s.DownwardAPI.Items, "DownwardAPI")
	case s.ServiceAccountToken != nil:
		return []volumeFile{{s.ServiceAccountToken.Path, "ServiceAccountToken"}}
	case s.ClusterTrustBundle != nil:
		bundle := s.ClusterTrustBundle
		return []volumeFile{{bundle.Path, fmt.Sprintf("ClusterTrustBundle %q", ptr.Deref(cmp.Or(bundle.Name, bundle.SignerName), ""))}}
	}
	return nil
}

// overlappingFiles warns about files of one volume that have the same path, or of which one would be in the other.
func (w *warner) overlappingFiles(v *corev1.Volume) {
	var placed []volumeFile
	place := func(origin string, files []volumeFile) {
		for _, file := range files {
			file.path = strings.TrimRight(file.path, "/")
			for _, other := range placed[:min(len(placed), maxCompared)] {
				if within(file.path, other.path) || within(other.path, file.path) {
					w.add("volume %q (%s): overlapping paths: %s with %s", v.Name, origin, file, other)
				}
			}
			placed = append(placed, file)
		}
	}
	switch {
	case v.ConfigMap != nil:
		place(fmt.Sprintf("ConfigMap %q", v.ConfigMap.Name), keyFilesOf(v.ConfigMap.Items, ""))
	case v.Secret != nil:
		place(fmt.Sprintf("Secret %q", v.Secret.SecretName), keyFilesOf(v.Secret.Items, ""))
	case v.DownwardAPI != nil:
		place("DownwardAPI", downwardFilesOf(v.DownwardAPI.Items, ""))
	case v.Projected != nil:
		for _, source := range v.Projected.Sources {
			if source == (corev1.VolumeProjection{}) {
				w.add("volume %q (Projected) has no sources provided", v.Name)
			}
			place("Projected", projectedFilesOf(source))
		}
	}
}

func within(file, folder string) bool {
	rest, found := strings.CutPrefix(file, folder)
	return found && (rest == "" || rest[0] == '/')
}
