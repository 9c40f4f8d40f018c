package disk

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const (
	blockBytes = 512
	// namesAtOnce bounds the memory that a huge folder takes to read.
	namesAtOnce = 1024
)

// SpaceOf describes the file system that holds a path.
func SpaceOf(path string) (Space, error) {
	var fs unix.Statfs_t
	var file unix.Stat_t
	if err := cmp.Or(unix.Statfs(path, &fs), unix.Stat(path, &file)); err != nil {
		return Space{}, fmt.Errorf("measure the file system of %s: %w", path, err)
	}
	unit := uint64(fs.Bsize)
	return Space{
		Device: file.Dev, CapacityBytes: fs.Blocks * unit, UsedBytes: (fs.Blocks - fs.Bfree) * unit, AvailableBytes: fs.Bavail * unit,
		Inodes: fs.Files, InodesFree: fs.Ffree,
	}, nil
}

// UsageOf adds up a file, or a folder and all below it on the same file system. What cannot be read, or is removed
// meanwhile, counts as nothing. Links are never followed, even if a container swaps one in during the walk.
func UsageOf(ctx context.Context, path string) runtime.DiskUsage {
	var root unix.Stat_t
	if unix.Lstat(path, &root) != nil {
		return runtime.DiskUsage{}
	}
	w := walk{device: root.Dev, linked: map[uint64]bool{}}
	w.visit(ctx, unix.AT_FDCWD, path)
	return w.total
}

type walk struct {
	device uint64
	linked map[uint64]bool // the inodes with several names that have been counted
	total  runtime.DiskUsage
}

func (w *walk) visit(ctx context.Context, parent int, name string) {
	var stat unix.Stat_t
	if unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil || stat.Dev != w.device || w.linked[stat.Ino] {
		return
	}
	w.total = w.total.Plus(runtime.DiskUsage{Bytes: uint64(stat.Blocks) * blockBytes, Inodes: 1})
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		w.descend(ctx, parent, name)
	} else if stat.Nlink > 1 {
		w.linked[stat.Ino] = true
	}
}

func (w *walk) descend(ctx context.Context, parent int, name string) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	for err == nil && ctx.Err() == nil {
		var names []string
		names, err = dir.Readdirnames(namesAtOnce)
		for _, name := range names {
			w.visit(ctx, fd, name)
		}
	}
}
