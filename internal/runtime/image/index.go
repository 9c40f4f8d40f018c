package image

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/pinnace-k8s/pinnace/internal/durable"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const (
	indexFormat = 1
	// shortIDLength is how many digits of an ID are enough to name an image.
	shortIDLength = 12
)

// Image is an image in the store.
type Image struct {
	runtime.Image
	Architecture string
	Config       Config
	// Layers names the unpacked layers, lowest first.
	Layers []string
}

// Config is what an image says about how to run it.
type Config struct {
	Entrypoint, Cmd, Env   []string
	WorkingDir, StopSignal string
	// Volumes are folders that the image expects to be writable.
	Volumes []string
}

// ShortID is the start of the ID, which the store accepts as a name.
func (i Image) ShortID() string { return strings.TrimPrefix(i.ID, "sha256:")[:shortIDLength] }

func (i Image) isMalformed() bool {
	malformed := func(digits string) bool { return len(digits) != 64 || strings.Trim(digits, "0123456789abcdef") != "" }
	return malformed(strings.TrimPrefix(i.ID, "sha256:")) || slices.ContainsFunc(i.Layers, malformed)
}

// The index lists the images. Its file is replaced whole, so readers need no lock.
type index struct {
	Format int
	Images []Image
}

func (s *Store) readIndex() (*index, error) {
	content, err := os.ReadFile(s.path(indexFile))
	if errors.Is(err, fs.ErrNotExist) {
		return &index{Format: indexFormat}, nil
	} else if err != nil {
		return nil, err
	}
	var x index
	if err = json.Unmarshal(content, &x); err == nil && x.Format == indexFormat && slices.ContainsFunc(x.Images, Image.isMalformed) {
		err = errors.New("an image's ID or one of its layers is no digest")
	}
	if err != nil {
		return nil, fmt.Errorf("the image list %s is damaged (%w): move it away, and load or pull the images again", s.path(indexFile), err)
	}
	if x.Format != indexFormat {
		return nil, fmt.Errorf("the image list %s has format %d, and this Pinnace reads %d: use a newer one", s.path(indexFile), x.Format, indexFormat)
	}
	return &x, nil
}

// writeIndex returns once the index is durable. The caller holds the index lock.
func (s *Store) writeIndex(x *index) error {
	content, err := json.Marshal(x)
	if err != nil {
		return err
	}
	_ = os.Remove(s.path(reserveFile)) // The reserve is a help, and its absence no failure.
	defer func() { _ = os.WriteFile(s.path(reserveFile), content, 0o600) }()
	return durable.WriteFile(s.path(indexFile), content)
}

// find returns an image's position, and the full name that matched, which is empty for a match by ID.
func (x *index) find(text string) (int, string, error) {
	name, invalid := ParseName(text)
	if invalid == nil {
		full := name.String()
		for i, image := range x.Images {
			if slices.Contains(image.Tags, full) || slices.Contains(image.Digests, full) {
				return i, full, nil
			}
		}
	}
	if digits := strings.TrimPrefix(text, "sha256:"); len(digits) >= shortIDLength {
		for i, image := range x.Images {
			if strings.HasPrefix(image.ID, "sha256:"+digits) {
				return i, "", nil
			}
		}
	}
	if invalid != nil {
		return 0, "", invalid
	}
	return 0, "", fmt.Errorf("image %q %w", text, runtime.ErrNotFound)
}

// add records an image, takes its names from any other, and returns it with all the names it now has.
func (x *index) add(image Image) Image {
	names := slices.Concat(image.Tags, image.Digests)
	for i := range x.Images {
		x.Images[i].dropNames(names...)
	}
	i := slices.IndexFunc(x.Images, func(other Image) bool { return other.ID == image.ID })
	if i < 0 {
		x.Images = append(x.Images, image)
		return image
	}
	known := &x.Images[i]
	known.Pulled = known.Pulled && image.Pulled
	known.Tags, known.Digests = append(known.Tags, image.Tags...), append(known.Digests, image.Digests...)
	slices.Sort(known.Tags)
	slices.Sort(known.Digests)
	return *known
}

func (i *Image) dropNames(names ...string) {
	named := func(name string) bool { return slices.Contains(names, name) }
	i.Tags, i.Digests = slices.DeleteFunc(slices.Clone(i.Tags), named), slices.DeleteFunc(slices.Clone(i.Digests), named)
}

func (i *Image) addName(name Name) {
	list := &i.Tags
	if name.Digest != "" {
		list = &i.Digests
	}
	if !slices.Contains(*list, name.String()) {
		*list = append(*list, name.String())
	}
}
