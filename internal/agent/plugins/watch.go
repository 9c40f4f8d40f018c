package plugins

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/fsnotify/fsnotify"
)

// watchTree calls changed with each path below root that exists, appears or goes, except hidden ones.
func watchTree(ctx context.Context, root string, changed func(path string), log *slog.Logger) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("cannot watch %s: %w; raise the sysctl fs.inotify.max_user_instances", root, err)
	}
	// A folder is watched before it is read, so that nothing falls between.
	visit := func(path string, entry fs.DirEntry, err error) error {
		switch hidden := strings.HasPrefix(filepath.Base(path), "."); {
		case err == nil && entry.IsDir() && hidden:
			return fs.SkipDir
		case err == nil && entry.IsDir():
			if err := watcher.Add(path); err != nil {
				log.Warn("cannot watch for plugins", "folder", path, "error", err)
			}
		case !hidden:
			changed(path)
		}
		return nil
	}
	scan := func(path string) { _ = filepath.WalkDir(path, visit) } // visit fails no walk
	scan(root)
	go func() {
		defer watcher.Close()
		for {
			select {
			case event := <-watcher.Events:
				scan(event.Name)
			case err := <-watcher.Errors:
				log.Debug("may have missed a plugin, so the folder is read again", "error", err)
				scan(root)
			case <-ctx.Done():
				return
			}
		}
	}()
	return nil
}
