package auth

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"

	"github.com/fsnotify/fsnotify"

	"github.com/pinnace-k8s/pinnace/internal/manifest"
)

// follow applies a flag's file, and again whenever its text changes, until ctx ends. Only the first failure is
// returned. Apply must change nothing when it fails, so that the last good text stays in force.
func follow(ctx context.Context, log *slog.Logger, flag, path string, apply func(text []byte) error) error {
	var last []byte
	load := func() (changed bool, err error) {
		text, err := manifest.ReadSettings(path)
		if err != nil || last != nil && bytes.Equal(text, last) {
			return false, err
		}
		last = append([]byte{}, text...)
		return true, apply(text)
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("%s %s: cannot watch it for changes: %w", flag, path, err)
	}
	// Folders are watched, because editors and mounted ConfigMaps replace the file or a link to it.
	target, err := filepath.EvalSymlinks(path)
	if err == nil {
		err = errors.Join(watcher.Add(filepath.Dir(path)), watcher.Add(filepath.Dir(target)))
	}
	if err == nil {
		_, err = load()
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s %s: %w", flag, path, err), watcher.Close())
	}
	go func() {
		defer watcher.Close()
		for {
			select {
			case <-ctx.Done():
				return
			case err := <-watcher.Errors:
				log.Warn("may have missed a change of "+flag+", so it is read again", "file", path, "error", err)
			case event := <-watcher.Events:
				if name := filepath.Base(event.Name); event.Has(fsnotify.Write) && name != filepath.Base(path) && name != filepath.Base(target) {
					continue // the log itself may be in this folder
				}
			}
			if changed, err := load(); err != nil {
				log.Error("cannot reload "+flag+": the last good configuration stays in force", "file", path, "error", err)
			} else if changed {
				log.Info("reloaded "+flag, "file", path)
			}
		}
	}()
	return nil
}
