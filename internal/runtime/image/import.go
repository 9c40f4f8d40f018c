package image

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/gofrs/flock"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// An incoming image has been read as far as its configuration.
type incoming struct {
	Image
	rawConfig []byte
	diffIDs   []v1.Hash
	// files holds each layer's archive. Those of layers that the store has already are not read.
	files []string
}

func newIncoming(rawConfig []byte, layerCount int) (*incoming, error) {
	config, err := v1.ParseConfigFile(bytes.NewReader(rawConfig))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the image's configuration is malformed: %w", err)
	case config.OS != "" && config.OS != "linux":
		return nil, fmt.Errorf("the image is for %s: use one built for linux", config.OS)
	case layerCount > maxLayers:
		return nil, fmt.Errorf("the image has %d layers, and the limit is %d: build it with fewer", layerCount, maxLayers)
	case len(config.RootFS.DiffIDs) != layerCount:
		return nil, fmt.Errorf("this is no container image: it has %d layers, and its configuration lists %d", layerCount, len(config.RootFS.DiffIDs))
	}
	c := config.Config
	in := &incoming{rawConfig: rawConfig, diffIDs: config.RootFS.DiffIDs, files: make([]string, layerCount), Image: Image{
		Image:        runtime.Image{ID: digestOf(rawConfig), User: c.User},
		Architecture: config.Architecture,
		Config: Config{
			Entrypoint: c.Entrypoint, Cmd: c.Cmd, Env: c.Env, WorkingDir: c.WorkingDir, StopSignal: c.StopSignal,
			Volumes: slices.Sorted(maps.Keys(c.Volumes)),
		},
	}}
	// A layer is named for all those below it too, because what it unpacks to depends on them.
	chain := ""
	for _, diffID := range in.diffIDs {
		chain = digestOf([]byte(chain + " " + diffID.String()))[len("sha256:"):]
		in.Layers = append(in.Layers, chain)
	}
	return in, nil
}

func digestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// A watcher wraps the input of a long step, to report its progress or to cut it short.
type watcher func(step string, r io.Reader) io.Reader

// importImages adds all the images that gather finds, or none. gather may keep files in scratch.
func (s *Store) importImages(watch watcher, gather func(scratch string) ([]*incoming, error)) (images []Image, err error) {
	defer func() { err = s.explain(err) }()
	if err := canUnpack(); err != nil {
		return nil, err
	}
	for _, dir := range []string{layersDir, leasesDir, scratchDir} {
		if err := os.MkdirAll(s.path(dir), 0o700); err != nil {
			return nil, err
		}
	}
	// What the collector fails to delete is no reason to fail the import, and it tries again later.
	_ = s.collect()
	defer func() { _ = s.collect() }()
	lock := flock.New(s.path(importLock))
	if err := lock.RLock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	scratch, err := os.MkdirTemp(s.path(scratchDir), "import")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)

	found, err := gather(scratch)
	if err != nil {
		return nil, err
	}
	for _, in := range found {
		if err := s.unpackLayers(watch, in, scratch); err != nil {
			return nil, err
		}
	}
	err = s.withIndex(func(x *index) error {
		for _, in := range found {
			images = append(images, x.add(in.Image))
		}
		return s.writeIndex(x)
	})
	return images, err
}

// explain adds the cure to errors that have one.
func (s *Store) explain(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("the disk that holds %s is full: free some space, as with `pinnace image rm`: %w", s.dir, err)
	}
	return err
}

func (s *Store) hasLayer(layer string) bool {
	_, err := os.Stat(s.path(layersDir, layer))
	return err == nil
}

func (s *Store) unpackLayers(watch watcher, in *incoming, scratch string) error {
	for i, layer := range in.Layers {
		if s.hasLayer(layer) {
			continue
		}
		draft := filepath.Join(scratch, layer)
		f, err := os.Open(in.files[i])
		if err != nil {
			return err
		}
		input := watch(fmt.Sprintf("Unpacking layer %d of %d", i+1, len(in.Layers)), f)
		if err := errors.Join(unpackVerified(input, in.diffIDs[i], draft, s.stack(in.Layers[:i])), f.Close()); err != nil {
			return fmt.Errorf("layer %d of image %s: %w", i+1, in.ShortID(), err)
		}
		// Another import may have been quicker with the same layer.
		if err := os.Rename(draft, s.path(layersDir, layer)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return syncFile(s.path(layersDir))
}

func unpackVerified(compressed io.Reader, diffID v1.Hash, dir string, lower []string) error {
	archive, err := decompress(compressed)
	if err != nil {
		return err
	}
	defer archive.Close()
	hash := sha256.New()
	hashed := io.TeeReader(archive, hash)
	if err := unpack(hashed, dir, lower); err != nil {
		return err
	}
	if err := readPadding(hashed); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != diffID.Hex {
		return fmt.Errorf("it is damaged: its digest is sha256:%s, not %s", got, diffID)
	}
	return nil
}

// decompress goes by content, since archives often mislabel their layers.
func decompress(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	magic, err := buffered.Peek(4)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b, 0x08}):
		return gzip.NewReader(buffered)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}

// spool copies r to a new file in scratch.
func spool(scratch string, r io.Reader) (path string, err error) {
	f, err := os.CreateTemp(scratch, "blob")
	if err != nil {
		return "", err
	}
	_, err = io.Copy(f, r)
	return f.Name(), errors.Join(err, f.Close())
}

// A meter reads until its context ends, and reports each read to count, if there is one.
type meter struct {
	ctx   context.Context
	r     io.Reader
	count func(n int64)
}

func (m *meter) Read(p []byte) (int, error) {
	if m.ctx.Err() != nil {
		return 0, context.Cause(m.ctx)
	}
	n, err := m.r.Read(p)
	if m.count != nil {
		m.count(int64(n))
	}
	return n, err
}

func syncFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}
