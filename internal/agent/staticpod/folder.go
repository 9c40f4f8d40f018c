package staticpod

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// settling lets an editor finish, which may save a file by removing it and writing it anew.
const settling = 100 * time.Millisecond

// folder is what the files said when they were last read.
type folder struct {
	*set
	watcher  *watcher
	pods     map[string][]*corev1.Pod // the last good content of each file
	reported []string
}

func (s *set) follow(ctx context.Context) (faults []error, err error) {
	f := &folder{set: s}
	if f.watcher, err = newWatcher(); err != nil {
		return nil, fmt.Errorf("cannot watch %s for static pods: %w; raise fs.inotify.max_user_instances", s.Path, err)
	}
	faults = f.scan(ctx)
	scans := queue.New(s.Queues.RealTime(), "static pods", 1, func(ctx context.Context, _ struct{}) error {
		f.scan(ctx)
		return nil
	})
	go f.watcher.run(ctx, s.Log, func() { scans.AddAfter(struct{}{}, settling) })
	return faults, nil
}

// scan has the pods follow the files. A file that has become unusable keeps the pods that it had.
func (f *folder) scan(ctx context.Context) (faults []error) {
	files, err := f.list()
	if err != nil {
		files, faults = slices.Sorted(maps.Keys(f.pods)), []error{err}
	}
	found, wanted := map[string][]*corev1.Pod{}, map[types.NamespacedName]*corev1.Pod{}
	for _, file := range files {
		if found[file], err = f.readFile(ctx, file); err != nil {
			found[file], faults = f.pods[file], append(faults, err)
		}
		for _, pod := range found[file] {
			if wanted[keyOf(pod)] != nil {
				faults = append(faults, fmt.Errorf("%s: an earlier file has the pod %s too; remove or rename one", file, keyOf(pod)))
			} else {
				wanted[keyOf(pod)] = pod
			}
		}
	}
	f.pods = found
	f.want(wanted)
	f.report(faults)
	return faults
}

// list returns the files to read, and watches them first so that no change is missed.
func (f *folder) list() (files []string, err error) {
	faults := []error{f.watcher.watch(f.Path)}
	info, err := os.Stat(f.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, faults[0]
	case err != nil:
		return nil, err
	case !info.IsDir():
		return []string{f.Path}, faults[0]
	}
	entries, err := os.ReadDir(f.Path)
	for _, entry := range entries {
		path := filepath.Join(f.Path, entry.Name())
		if entry.Type() == fs.ModeSymlink {
			_ = f.watcher.watch(path) // it is still read, and read again at the folder's next change
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, path)
		}
	}
	return files, errors.Join(append(faults, err)...)
}

func (f *folder) report(faults []error) {
	var texts []string
	for _, fault := range faults {
		if texts = append(texts, fault.Error()); !slices.Contains(f.reported, fault.Error()) {
			f.warn("InvalidStaticPod", "cannot use a static pod: "+fault.Error())
		}
	}
	f.reported = texts
}
