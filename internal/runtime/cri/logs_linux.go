package cri

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
	criv1 "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
)

// logCheckPause follows each look at the logs' sizes. Meanwhile the kernel merges the events of a busy container.
const logCheckPause = 250 * time.Millisecond

// A logWatch tells when any log has grown.
type logWatch struct {
	fd     int
	events *os.File
}

func watchLogs() (*logWatch, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, os.NewSyscallError("watch container logs (raise fs.inotify.max_user_instances)", err)
	}
	return &logWatch{fd: fd, events: os.NewFile(uintptr(fd), "inotify")}, nil
}

// add watches the log's folder, until that is removed.
func (w *logWatch) add(log runtime.LogConfig) error {
	if w == nil || log.Path == "" || log.MaxBytes == 0 {
		return nil
	}
	_, err := unix.InotifyAddWatch(w.fd, filepath.Dir(log.Path), unix.IN_MODIFY)
	return err
}

// nudge ends the current or the next wait.
func (w *logWatch) nudge() { _ = w.events.SetReadDeadline(time.Now()) }

func (w *logWatch) wait(buffer []byte) {
	_, _ = w.events.Read(buffer) // An event, a nudge and the end all call for the same.
	_ = w.events.SetReadDeadline(time.Time{})
}

func (w *logWatch) close() { w.events.Close() }

// rotateLogs does what CRI leaves to its client, until the runtime is closed.
func (n *node) rotateLogs() {
	for buffer := make([]byte, 64<<10); sleep(n.open, logCheckPause) == nil; n.logs.wait(buffer) {
		n.mu.Lock()
		containers := slices.DeleteFunc(slices.Collect(maps.Values(n.containers)), func(c *container) bool {
			return !c.state.Running || c.log.Path == "" || c.log.MaxBytes == 0
		})
		n.mu.Unlock()
		for _, c := range containers {
			n.rotateLog(c)
		}
	}
}

// rotateLog also finishes a rotation that a crash cut short.
func (n *node) rotateLog(c *container) {
	info, err := os.Stat(c.log.Path)
	if err == nil && info.Size() >= c.log.MaxBytes {
		monitor.ShiftLogs(c.log.Path, c.log.MaxFiles)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return
	}
	if _, err := n.pods.ReopenContainerLog(n.open, &criv1.ReopenContainerLogRequest{ContainerId: c.id}); err != nil {
		// The container may just have exited, and its log must stay where readers look for it.
		_ = unix.Renameat2(unix.AT_FDCWD, c.log.Path+".1", unix.AT_FDCWD, c.log.Path, unix.RENAME_NOREPLACE)
	}
}
