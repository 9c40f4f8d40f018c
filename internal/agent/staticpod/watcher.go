package staticpod

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/fsnotify/fsnotify"
)

// watcher tells of changes to paths, which need not exist, and to the entries of those that are folders.
type watcher struct {
	kernel *fsnotify.Watcher
	// Events of other paths are passed over, since a watched parent may hold a busy file such as the log.
	paths, folders sync.Map
}

func newWatcher() (*watcher, error) {
	kernel, err := fsnotify.NewWatcher()
	return &watcher{kernel: kernel}, err
}

// watch must be called again after each change, since the path may then lead elsewhere.
func (w *watcher) watch(path string) error {
	path, err := filepath.Abs(path)
	if err == nil {
		err = w.watchPlace(path)
	}
	if target, missing := filepath.EvalSymlinks(path); err == nil && missing == nil {
		err = w.watchPlace(target)
		if info, missing := os.Stat(target); err == nil && missing == nil && info.IsDir() {
			w.folders.Store(target, nil)
			err = w.kernel.Add(target)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot watch %s: %w", path, err)
	}
	return nil
}

// watchPlace watches for a path in its parent, or for the first missing folder on the way there.
func (w *watcher) watchPlace(path string) error {
	parent, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil && filepath.Dir(path) != path {
		if err := w.watchPlace(filepath.Dir(path)); err != nil {
			return err
		}
		// It may have been made before that watch began.
		if parent, err = filepath.EvalSymlinks(filepath.Dir(path)); err != nil {
			return nil
		}
	}
	w.paths.Store(filepath.Join(parent, filepath.Base(path)), nil)
	return w.kernel.Add(parent)
}

// run calls changed until ctx ends.
func (w *watcher) run(ctx context.Context, log *slog.Logger, changed func()) {
	defer w.kernel.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case err := <-w.kernel.Errors:
			log.Debug("may have missed a change of a static pod, so the files are read again", "error", err)
			changed()
		case event := <-w.kernel.Events:
			_, watched := w.paths.Load(filepath.Clean(event.Name))
			if _, inside := w.folders.Load(filepath.Dir(event.Name)); watched || inside {
				changed()
			}
		}
	}
}
