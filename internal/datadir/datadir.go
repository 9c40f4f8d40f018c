// Package datadir knows the layout of a cluster's folder, and who holds it.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"
)

// Dir is the absolute path of a cluster's folder.
type Dir string

// Default is $PINNACE_DIR, or else .pinnace in the home folder.
func Default() string {
	if dir := os.Getenv("PINNACE_DIR"); dir != "" {
		return dir
	}
	home, _ := os.UserHomeDir() // without one, the working folder serves
	return filepath.Join(home, ".pinnace")
}

// At resolves a path, so that every spelling of one folder gives the same Dir.
func At(path string) (Dir, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil {
		return Dir(resolved), nil
	}
	if parent := filepath.Dir(absolute); parent != absolute {
		resolved, err := At(parent)
		return Dir(resolved.join(filepath.Base(absolute))), err
	}
	return Dir(absolute), nil
}

func (d Dir) join(name string) string { return filepath.Join(string(d), name) }

// Kubeconfig holds the administrator's credentials.
func (d Dir) Kubeconfig() string { return d.join("kubeconfig") }

// PID holds the process id of the running server.
func (d Dir) PID() string { return d.join("pid") }

// Log is where a detached server logs.
func (d Dir) Log() string { return d.join("pinnace.log") }

// PKI is the folder of keys and certificates.
func (d Dir) PKI() string { return d.join("pki") }

// Membership holds the credentials of a node that has joined another machine's cluster.
func (d Dir) Membership() string { return filepath.Join(d.PKI(), "membership.json") }

// Joined reports whether the folder is such a node's.
func (d Dir) Joined() bool {
	_, err := os.Stat(d.Membership())
	return err == nil
}

// HasServer reports whether a server has run in the folder.
func (d Dir) HasServer() bool {
	_, err := os.Stat(d.Kubeconfig())
	return err == nil && !d.Joined()
}

// Store is the file that holds the cluster's objects.
func (d Dir) Store() string { return d.join("store.db") }

// ReplacedStore is the store as it was before the latest restore.
func (d Dir) ReplacedStore() string { return d.join("store.db.replaced") }

// PendingRestore is a snapshot whose objects replace the store's at the next start.
func (d Dir) PendingRestore() string { return d.join("restore.snapshot") }

// Snapshots is the folder of scheduled snapshots, and of those from before upgrades. Remove leaves it.
func (d Dir) Snapshots() string { return d.join("snapshots") }

// Node is the folder of images, containers, volumes and logs.
func (d Dir) Node() string { return d.join("node") }

// Fleet is the folder of the clusters that this one manages.
func (d Dir) Fleet() string { return d.join("fleet") }

func (d Dir) lockFile() string { return d.join("pinnace.lock") }

// ErrInUse means that another process holds the folder.
var ErrInUse = errors.New("another Pinnace is using this folder")

// Create makes the folder if it is missing, and marks it as a cluster's.
func (d Dir) Create() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return fmt.Errorf("cannot make the data folder: %w; choose another with --dir", err)
	}
	marker, err := os.OpenFile(d.lockFile(), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return fmt.Errorf("cannot use the data folder: %w; choose another with --dir", err)
	}
	return marker.Close()
}

// Exists reports whether the folder is a cluster's.
func (d Dir) Exists() bool {
	_, err := os.Stat(d.lockFile())
	return !errors.Is(err, fs.ErrNotExist)
}

// Lock holds a folder that exists, until release is called or the process ends.
func (d Dir) Lock() (release func() error, err error) {
	lock := flock.New(d.lockFile(), flock.SetPermissions(0o600))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", d, err)
	}
	if !locked {
		return nil, fmt.Errorf("%s is locked: %w; stop it with `pinnace down --dir %s`, or choose another folder", d, ErrInUse, d)
	}
	return lock.Unlock, nil
}

// Holder returns the id of the process that holds the folder, or 0 if none does.
func (d Dir) Holder() (int, error) {
	if !d.Exists() {
		return 0, nil
	}
	release, err := d.Lock()
	if err == nil {
		return 0, release()
	}
	if !errors.Is(err, ErrInUse) {
		return 0, err
	}
	text, _ := os.ReadFile(d.PID())
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || pid <= 0 {
		return 0, fmt.Errorf("%s is locked by a process that is starting or stopping: try again", d)
	}
	return pid, nil
}

// Remove deletes what Pinnace put in the folder, and then the folder if nothing else is in it.
func (d Dir) Remove() error {
	for _, path := range []string{d.Node(), d.Fleet(), d.Store(), d.ReplacedStore(), d.PendingRestore(), d.PKI(), d.Kubeconfig(), d.PID(), d.Log(), d.lockFile()} {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	_ = os.Remove(string(d)) // it stays if the user keeps files there
	return nil
}
