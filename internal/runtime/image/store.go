// Package image keeps container images in a folder, unpacked for overlayfs. Several processes may use one store at
// once, and any of them may be killed at any moment.
package image

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
)

const (
	indexFile = "index.json"
	// indexLock is held briefly, to change the index or the leases.
	indexLock = "index.lock"
	// importLock is shared by imports, whose layers nothing lists yet, and held alone by the collector.
	importLock = "import.lock"
	// collectLock makes collectors queue, so that only an import can turn one away.
	collectLock = "collect.lock"
	// reserveFile holds room for one more index, so that an image can be removed from a full disk.
	reserveFile = "reserve"
	layersDir   = "layers"
	leasesDir   = "leases"
	scratchDir  = "scratch"
)

// A Store is the images of one data folder.
type Store struct {
	dir string
	// Registries says where Pull goes.
	Registries Registries
}

// NewStore touches no file; the first import makes the folder.
func NewStore(dataDir string) *Store { return &Store{dir: filepath.Join(dataDir, "images")} }

func (s *Store) path(elements ...string) string {
	return filepath.Join(append([]string{s.dir}, elements...)...)
}

// List returns the images, oldest first.
func (s *Store) List() ([]Image, error) {
	x, err := s.readIndex()
	if err != nil {
		return nil, err
	}
	return x.Images, nil
}

// Get finds an image by name or ID.
func (s *Store) Get(name string) (Image, error) {
	x, err := s.readIndex()
	if err != nil {
		return Image{}, err
	}
	i, _, err := x.find(name)
	if err != nil {
		return Image{}, err
	}
	return x.Images[i], nil
}

// Remove removes a name, and the image with its last tag. Given an ID, it removes the image with all its names.
func (s *Store) Remove(name string) error {
	if _, err := s.Get(name); err != nil {
		return err
	}
	err := s.withIndex(func(x *index) error {
		i, full, err := x.find(name)
		if err != nil {
			return err
		}
		if x.Images[i].dropNames(full); full == "" || len(x.Images[i].Tags) == 0 {
			x.Images = slices.Delete(x.Images, i, i+1)
		}
		return s.writeIndex(x)
	})
	if err != nil {
		return s.explain(err)
	}
	return s.collect()
}

// Lease returns an image and the folders of its layers, topmost first, which stay until the holder releases them,
// even if the image is removed. The holder is a file name.
func (s *Store) Lease(name, holder string) (image Image, dirs []string, err error) {
	if _, err := s.Get(name); err != nil {
		return Image{}, nil, err
	}
	err = s.withIndex(func(x *index) error {
		i, _, err := x.find(name)
		if err != nil {
			return err
		}
		image = x.Images[i]
		content, err := json.Marshal(image.Layers)
		if err != nil {
			return err
		}
		return os.WriteFile(s.path(leasesDir, holder), content, 0o600)
	})
	return image, s.stack(image.Layers), s.explain(err)
}

// stack returns the folders of the layers that can be seen, topmost first.
func (s *Store) stack(layers []string) []string {
	var dirs []string
	for _, layer := range slices.Backward(layers) {
		dirs = append(dirs, s.path(layersDir, layer))
		if isOpaque(s.path(layersDir, layer)) { // Overlayfs ignores the mark on a layer's root.
			break
		}
	}
	return dirs
}

// Release ends a lease, if there is one.
func (s *Store) Release(holder string) error {
	if err := os.Remove(s.path(leasesDir, holder)); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return s.collect()
}

func (s *Store) withIndex(use func(*index) error) error {
	lock := flock.New(s.path(indexLock))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	x, err := s.readIndex()
	if err != nil {
		return err
	}
	return use(x)
}

// collect deletes unused layers and what killed imports left. While an import runs it does nothing, since every
// import ends by calling it.
func (s *Store) collect() error {
	turn, lock := flock.New(s.path(collectLock)), flock.New(s.path(importLock))
	if err := turn.Lock(); err != nil {
		return err
	}
	defer turn.Close()
	defer lock.Close()
	if alone, err := lock.TryLock(); !alone {
		return err
	}
	// Scratch is emptied first too, because on a full disk even a rename can fail.
	if err := s.emptyScratch(); err != nil {
		return err
	}
	return errors.Join(s.withIndex(s.discardUnusedLayers), s.emptyScratch())
}

func (s *Store) emptyScratch() error {
	entries, err := os.ReadDir(s.path(scratchDir))
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(s.path(scratchDir, entry.Name())))
	}
	return err
}

// discardUnusedLayers moves them to scratch, so that a layer is never found half deleted.
func (s *Store) discardUnusedLayers(x *index) error {
	used := map[string]bool{}
	use := func(layers []string) {
		for _, layer := range layers {
			used[layer] = true
		}
	}
	for _, image := range x.Images {
		use(image.Layers)
	}
	leases, err := os.ReadDir(s.path(leasesDir))
	if err != nil {
		return err
	}
	for _, lease := range leases {
		content, err := os.ReadFile(s.path(leasesDir, lease.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		var layers []string
		_ = json.Unmarshal(content, &layers) // A lease that was cut short was never granted.
		use(layers)
	}
	layers, err := os.ReadDir(s.path(layersDir))
	for _, layer := range layers {
		if !used[layer.Name()] {
			err = errors.Join(err, os.Rename(s.path(layersDir, layer.Name()), s.path(scratchDir, layer.Name())))
		}
	}
	return err
}
