// Package bolt is the store's disk backend: one bbolt file with a record for each live object.
package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/pinnace-k8s/pinnace/internal/durable"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// initialSize holds a new cluster's objects. Each growth of the file costs a sync of its own.
const initialSize = 1 << 20

// Backend implements store.Backend.
type Backend struct {
	db       *bbolt.DB
	path     string
	pageSize int64
	state    state
	label    string
	failure  error // of a commit that is not undone yet
}

// Open opens the file, or creates it if it is missing. It never changes a file that is damaged or in use.
func Open(path string) (*Backend, error) {
	b := &Backend{path: path}
	err := checkLayout(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = create(path)
	}
	if err == nil {
		err = guard(path, b.reopen)
	}
	// A file that another server is writing can look damaged.
	if errors.Is(err, bolterrors.ErrTimeout) || errors.Is(err, errDamaged) && isLocked(path) {
		return nil, fmt.Errorf("%s is in use by another server: stop that one, or choose another folder", path)
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

func isLocked(path string) bool {
	db, err := bbolt.Open(path, 0, &bbolt.Options{Timeout: time.Millisecond, ReadOnly: true})
	if err == nil {
		db.Close()
	}
	return errors.Is(err, bolterrors.ErrTimeout)
}

// reopen makes bbolt forget all that it knows of the file.
func (b *Backend) reopen() error {
	if b.db != nil {
		if err := b.db.Close(); err != nil {
			return err
		}
	}
	db, err := openFile(b.path)
	if err == nil {
		b.db, b.pageSize = db, int64(db.Info().PageSize)
	}
	return err
}

func openFile(path string) (*bbolt.DB, error) {
	return bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Millisecond, FreelistType: bbolt.FreelistMapType, InitialMmapSize: initialSize})
}

// create builds the file under another name, so that a crash leaves either none or a whole one, and an empty file
// is known to be damage.
func create(path string) error {
	draft := path + ".new"
	defer os.Remove(draft)
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := openFile(draft)
	if err != nil {
		return explain(path, err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		if _, err := tx.CreateBucket(objectsBucket); err != nil {
			return err
		}
		meta, err := tx.CreateBucket(metaBucket)
		if err != nil {
			return err
		}
		return errors.Join(meta.Put(formatKey, []byte(formatVersion)), (&state{revision: 1}).save(tx))
	})
	if err = errors.Join(err, db.Close()); err != nil {
		return explain(path, err)
	}
	return durable.Rename(draft, path)
}

// Load implements store.Backend.
func (b *Backend) Load(visit func(*store.Record) error) (int64, error) {
	err := guard(b.path, func() error {
		var size int64
		err := b.db.View(func(tx *bbolt.Tx) error {
			size = tx.Size()
			return b.load(b.path, tx, visit)
		})
		if err != nil || size <= initialSize {
			return err
		}
		return b.reopen() // or every page that was read would stay in the process's memory
	})
	return b.state.revision, err
}

func (b *Backend) load(path string, tx *bbolt.Tx, visit func(*store.Record) error) (err error) {
	meta, objects := tx.Bucket(metaBucket), tx.Bucket(objectsBucket)
	if meta == nil || meta.Get(formatKey) == nil {
		return damaged(path, "it has no format version")
	}
	if format := string(meta.Get(formatKey)); format != formatVersion {
		return fmt.Errorf("%s is damaged or has format version %.10q, and this program reads only %q: use the newer Pinnace that wrote it, or a backup", path, format, formatVersion)
	}
	if b.state, err = decodeState(meta.Get(stateKey)); err != nil || objects == nil {
		return damaged(path, "its summary cannot be read")
	}
	b.label = string(meta.Get(labelKey))
	var found state
	err = objects.ForEach(func(key, value []byte) error {
		record, err := decodeRecord(key, value)
		if err != nil {
			return damaged(path, err)
		}
		if record.Revision <= found.revision {
			return damaged(path, "its records are out of order")
		}
		found.revision = record.Revision
		found.add(record.Revision)
		return visit(record)
	})
	if err != nil {
		return err
	}
	if found.records != b.state.records {
		return damaged(path, fmt.Sprintf("it holds %d of %d objects", found.records, b.state.records))
	}
	if found.sum != b.state.sum || b.state.transaction != int64(tx.ID()) {
		return damaged(path, "its pages are of different ages, as in a copy that was made while the server ran")
	}
	// A wrong key in a branch would hide records from the next write.
	for fault := range tx.Check() {
		err = damaged(path, fault)
	}
	return err
}

// Close implements store.Backend.
func (b *Backend) Close() error {
	if errors.Is(b.failure, errDamaged) {
		return nil // bbolt may have panicked with its locks held
	}
	return b.db.Close()
}
