package image

import (
	"fmt"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

var errTooManyImages = fmt.Errorf("the archive lists more than %d images or names: save fewer at once", maxImages)

// images reads both kinds of listing, as Docker writes both. The OCI one knows platforms and digests, so where it
// lists anything, the other only adds names.
func (a *archive) images() ([]*incoming, error) {
	fromIndex, err := a.ociImages()
	if err != nil {
		return nil, err
	}
	fromManifest, err := a.dockerImages()
	if err != nil && len(fromIndex) == 0 {
		return nil, err
	}
	var found []*incoming
	for i, in := range slices.Concat(fromIndex, fromManifest) {
		if same := slices.IndexFunc(found, func(other *incoming) bool { return other.ID == in.ID }); same >= 0 {
			image := &found[same].Image
			image.dropNames(slices.Concat(in.Tags, in.Digests)...)
			image.Tags, image.Digests = append(image.Tags, in.Tags...), append(image.Digests, in.Digests...)
		} else if i < len(fromIndex) || len(fromIndex) == 0 {
			found = append(found, in)
		}
	}
	if len(found) == 0 {
		return nil, errNoArchive
	}
	return found, nil
}

func (a *archive) dockerImages() (found []*incoming, err error) {
	var manifest tarball.Manifest
	if _, ok := a.members["manifest.json"]; ok {
		if err := a.decode("manifest.json", &manifest); err != nil {
			return nil, err
		}
	}
	names := 0
	for _, entry := range manifest {
		names += max(len(entry.RepoTags), 1)
	}
	if names > maxImages {
		return nil, errTooManyImages
	}
	for _, entry := range manifest {
		in, err := a.image(entry.Config, entry.Layers)
		if err != nil {
			return nil, err
		}
		for _, tag := range entry.RepoTags {
			name, err := ParseName(tag)
			if err != nil {
				return nil, err
			}
			in.addName(name)
		}
		found = append(found, in)
	}
	return found, nil
}

func (a *archive) ociImages() (found []*incoming, err error) {
	var index v1.IndexManifest
	if _, ok := a.members["index.json"]; ok {
		if err := a.decode("index.json", &index); err != nil {
			return nil, err
		}
	}
	if len(index.Manifests) > maxImages {
		return nil, errTooManyImages
	}
	for _, entry := range separateImages(index.Manifests) {
		in, err := a.ociImage(entry, maxIndirections)
		if err != nil {
			return nil, err
		}
		if text := ociName(entry); text != "" {
			name, err := ParseName(text)
			if err != nil {
				return nil, err
			}
			in.addName(name)
			in.addName(name.at(entry.Digest.String()))
		}
		found = append(found, in)
	}
	return found, nil
}

// separateImages drops attestations, and of the entries that are one image for several platforms keeps this machine's.
func separateImages(entries []v1.Descriptor) []v1.Descriptor {
	return slices.DeleteFunc(slices.Clone(entries), func(entry v1.Descriptor) bool {
		if entry.Annotations["io.containerd.manifest.subject"] != "" || entry.Platform != nil && entry.Platform.OS == "unknown" {
			return true
		}
		return entry.Platform != nil && !runsHere(entry) && slices.ContainsFunc(entries, func(other v1.Descriptor) bool {
			return runsHere(other) && ociName(other) == ociName(entry)
		})
	})
}

func ociName(entry v1.Descriptor) string {
	if name := entry.Annotations["io.containerd.image.name"]; name != "" {
		return name
	}
	// The standard annotation often holds a bare tag, which names nothing.
	if name := entry.Annotations["org.opencontainers.image.ref.name"]; strings.ContainsAny(name, ":/") {
		return name
	}
	return ""
}

func (a *archive) ociImage(entry v1.Descriptor, depth int) (*incoming, error) {
	var document struct {
		v1.Manifest
		Manifests []v1.Descriptor
	}
	if err := a.decode(blobName(entry), &document); err != nil {
		return nil, err
	}
	if len(document.Manifests) > 0 && depth > 0 {
		child, err := choosePlatform(document.Manifests)
		if err != nil {
			return nil, err
		}
		return a.ociImage(child, depth-1)
	}
	var layers []string
	for _, layer := range document.Layers {
		layers = append(layers, blobName(layer))
	}
	return a.image(blobName(document.Config), layers)
}

func blobName(d v1.Descriptor) string { return path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex) }

func (a *archive) image(config string, layers []string) (*incoming, error) {
	rawConfig, err := a.read(config)
	if err != nil {
		return nil, err
	}
	in, err := newIncoming(rawConfig, len(layers))
	if err != nil {
		return nil, err
	}
	for i, layer := range layers {
		m, err := a.find(layer)
		if err != nil {
			return nil, err
		}
		in.files[i] = m.file
		in.SizeBytes += m.size
	}
	return in, nil
}
