// Package volume sets up a pod's volumes on the node, and keeps those that show API objects up to date.
package volume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/agent/podenv"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/nodedir"
	"github.com/pinnace-k8s/pinnace/internal/podrefs"
)

// Set is one pod's volumes.
type Set struct {
	// Drivers must be set before a pod with a CSI volume is synced.
	Drivers Drivers

	node    nodedir.Dir
	dir     string
	client  client.Interface
	made    map[string]bool // by volume name
	tokens  map[string]token
	placed  map[string]placed // by volume name
	builtIn bool
}

// NewSet returns the volumes that are kept in dir. It does no I/O.
func NewSet(node nodedir.Dir, dir string, c client.Interface) *Set {
	return &Set{node: node, dir: dir, client: c, made: map[string]bool{}, tokens: map[string]token{}, placed: map[string]placed{}}
}

func (s *Set) path(v corev1.Volume) string {
	if where, found := s.placed[v.Name]; found {
		return where.path
	}
	if v.HostPath != nil {
		return s.node.Resolve(v.HostPath.Path)
	}
	return filepath.Join(s.dir, "volumes", v.Name)
}

// Sync makes the volumes that the pod's containers use, and updates their files. It returns when a token is next
// due for renewal, or zero. A memory-backed volume holds no more than memoryLimit bytes.
func (s *Set) Sync(ctx context.Context, sources podenv.Sources, memoryLimit int64) (renewAt time.Time, err error) {
	var failures []error
	var pending error
	for _, v := range sources.Pod.Spec.Volumes {
		if !podrefs.UsesVolume(sources.Pod, v.Name) {
			continue
		}
		if err := s.sync(ctx, v, sources, memoryLimit); errors.Is(err, ErrPending) {
			pending = err
		} else if err != nil {
			failures = append(failures, setUpFailure(v, err))
		}
	}
	for _, held := range s.tokens {
		if renewAt.IsZero() || held.renewAt.Before(renewAt) {
			renewAt = held.renewAt
		}
	}
	return renewAt, cmp.Or(errors.Join(failures...), pending)
}

func (s *Set) sync(ctx context.Context, v corev1.Volume, sources podenv.Sources, memoryLimit int64) error {
	if external(v) {
		return s.place(ctx, sources.Pod, v)
	}
	if !s.made[v.Name] {
		if err := s.make(v, fsGroup(sources.Pod), memoryLimit); err != nil {
			return err
		}
		s.made[v.Name] = true
	}
	projections, mode := podrefs.Projections(v)
	if mode == nil {
		return nil
	}
	p := &projector{set: s, sources: sources, volume: v.Name, mode: *mode, files: map[string]file{}}
	for _, projection := range projections {
		if err := p.project(ctx, projection); err != nil {
			return err
		}
	}
	if published(s.path(v), p.files) {
		return nil
	}
	return publish(s.path(v), p.files, fsGroup(sources.Pod))
}

func (s *Set) make(v corev1.Volume, group int, memoryLimit int64) error {
	switch {
	case v.HostPath != nil:
		return checkHostPath(&corev1.HostPathVolumeSource{Path: s.path(v), Type: v.HostPath.Type})
	case v.ConfigMap != nil, v.EmptyDir != nil && v.EmptyDir.Medium == corev1.StorageMediumDefault:
		return makeFolder(s.path(v), group, 0)
	case ReadOnly(v): // these may hold secrets, which must not reach a disk
		return makeFolder(s.path(v), group, memoryLimit)
	case v.EmptyDir != nil && v.EmptyDir.Medium == corev1.StorageMediumMemory:
		if limit := v.EmptyDir.SizeLimit; limit != nil && limit.Sign() > 0 {
			memoryLimit = min(memoryLimit, limit.Value())
		}
		return makeFolder(s.path(v), group, memoryLimit)
	case v.EmptyDir != nil:
		return fmt.Errorf("this node has no storage medium %q; use Memory or the default", v.EmptyDir.Medium)
	}
	kind := kindOf(v.VolumeSource)
	if kind == "gitRepo" {
		return errors.New("this node never clones a gitRepo volume; clone into an emptyDir from an init container")
	}
	return fmt.Errorf("this node cannot mount %s volumes; it offers emptyDir, hostPath, configMap, secret, downwardAPI, projected, csi, ephemeral and persistentVolumeClaim", kind)
}

// kindOf is the name of a volume's source in a manifest.
func kindOf(source any) string {
	for field, value := range reflect.ValueOf(source).Fields() {
		if !value.IsZero() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			return name
		}
	}
	return "unknown"
}

// ReadOnly reports whether a volume is mounted read-only whatever the container asks for.
func ReadOnly(v corev1.Volume) bool {
	_, mode := podrefs.Projections(v)
	return mode != nil
}

// makeFolder backs the folder with that many bytes of memory, or with the disk for 0. One that an earlier process
// made keeps the owner and mode that its pod gave it.
func makeFolder(dir string, group int, memory int64) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		// No volume's name has a dot, and the rename keeps a crash from leaving a folder with the wrong mode.
		draft, mode := dir+".new", fs.FileMode(0o777)
		if group != noOwner {
			mode |= fs.ModeSetgid
		}
		if err := os.MkdirAll(draft, 0o750); err != nil {
			return err
		}
		if err := errors.Join(os.Chown(draft, noOwner, group), os.Chmod(draft, mode)); err != nil {
			return err
		}
		if err := os.Rename(draft, dir); err != nil {
			return err
		}
	}
	if memory > 0 {
		return mountMemory(dir, group, memory)
	}
	return nil
}

func checkHostPath(source *corev1.HostPathVolumeSource) error {
	kind := ptr.Deref(source.Type, corev1.HostPathUnset)
	info, err := os.Stat(source.Path)
	if errors.Is(err, fs.ErrNotExist) {
		switch kind {
		case corev1.HostPathUnset, corev1.HostPathDirectoryOrCreate:
			return os.MkdirAll(source.Path, 0o755)
		case corev1.HostPathFileOrCreate:
			return os.WriteFile(source.Path, nil, 0o644)
		}
	} else if err != nil || kind == corev1.HostPathUnset {
		return err
	}
	want, noun := fs.FileMode(0), "file"
	switch kind {
	case corev1.HostPathDirectory, corev1.HostPathDirectoryOrCreate:
		want, noun = fs.ModeDir, "directory"
	case corev1.HostPathSocket:
		want, noun = fs.ModeSocket, "socket file"
	case corev1.HostPathCharDev:
		want, noun = fs.ModeDevice|fs.ModeCharDevice, "character device"
	case corev1.HostPathBlockDev:
		want, noun = fs.ModeDevice, "block device"
	}
	if err != nil || info.Mode().Type() != want {
		return fmt.Errorf("hostPath type check failed: %s is not a %s", source.Path, noun)
	}
	return nil
}

// Source returns the path on the node of a volume, or of a subPath in it. slot names the mount that asks, uniquely
// within the pod.
func (s *Set) Source(v corev1.Volume, subPath, slot string) (string, error) {
	if err := s.checkMode(v, false); err != nil {
		return "", err
	}
	if subPath == "" {
		return s.path(v), nil
	}
	if !filepath.IsLocal(subPath) || slices.Contains(strings.Split(subPath, "/"), "..") {
		return "", fmt.Errorf("subPath %q must be a relative path without '..'", subPath)
	}
	pin := filepath.Join(s.dir, "subpaths", slot)
	if err := pinSubPath(s.path(v), subPath, pin); err != nil {
		return "", fmt.Errorf("failed to prepare subPath for volumeMount %q: %w", v.Name, err)
	}
	return pin, nil
}

// Unmount leaves only the drivers' mounts in the set's folder. What was kept in memory is lost.
func (s *Set) Unmount() error {
	clear(s.made)
	clear(s.placed)
	if err := unmountBelow(s.dir, DriversFolder); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(s.dir, holdsFolder))
}
