// Package bolt is the store's disk backend: one bbolt file with a record for each live object.
package bolt

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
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
	revision int64
	records  int64
	label    string
}

// Open opens the file, or creates it if it is missing. It never changes a file that is damaged or in use.
func Open(path string) (*Backend, error) {
	err := checkHeaders(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = create(path)
	}
	if err != nil {
		return nil, err
	}
	b := &Backend{}
	err = guard(path, func() (err error) {
		b.db, err = openFile(path)
		return err
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another server: stop that one, or choose another folder", path)
	}
	if err != nil {
		return nil, err
	}
	return b, nil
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
		return errors.Join(meta.Put(formatKey, []byte(formatVersion)), meta.Put(stateKey, encodeState(1, 0)))
	})
	if err = errors.Join(err, db.Close()); err != nil {
		return explain(path, err)
	}
	return durable.Rename(draft, path)
}

// Load implements store.Backend.
func (b *Backend) Load(visit func(*store.Record) error) (int64, error) {
	path := b.db.Path()
	err := guard(path, func() error {
		return b.db.View(func(tx *bbolt.Tx) error { return b.load(path, tx, visit) })
	})
	return b.revision, err
}

func (b *Backend) load(path string, tx *bbolt.Tx, visit func(*store.Record) error) (err error) {
	meta, objects := tx.Bucket(metaBucket), tx.Bucket(objectsBucket)
	if meta == nil || meta.Get(formatKey) == nil {
		return damaged(path, "it has no format version")
	}
	if format := string(meta.Get(formatKey)); format != formatVersion {
		return fmt.Errorf("%s has format version %q, and this program reads only %q: use the newer Pinnace that wrote it", path, format, formatVersion)
	}
	if b.revision, b.records, err = decodeState(meta.Get(stateKey)); err != nil || objects == nil {
		return damaged(path, "its summary cannot be read")
	}
	b.label = string(meta.Get(labelKey))
	var found, last int64
	err = objects.ForEach(func(key, value []byte) error {
		record, err := decodeRecord(key, value)
		if err != nil {
			return damaged(path, err)
		}
		if record.Revision <= last {
			return damaged(path, "its records are out of order")
		}
		found, last = found+1, record.Revision
		return visit(record)
	})
	if err != nil {
		return err
	}
	if found != b.records {
		return damaged(path, fmt.Sprintf("it holds %d of %d objects", found, b.records))
	}
	// A wrong list of free pages would let the next write destroy live ones.
	for fault := range tx.Check() {
		err = damaged(path, fault)
	}
	return err
}

// Commit implements store.Backend.
func (b *Backend) Commit(records []*store.Record) error {
	for _, record := range records {
		b.revision++
		record.Revision = b.revision
	}
	count := b.records
	err := b.db.Update(func(tx *bbolt.Tx) error {
		objects := tx.Bucket(objectsBucket)
		objects.FillPercent = 0.9 // keys only ascend
		for _, record := range records {
			if record.Replaces != 0 {
				if err := objects.Delete(revisionKey(record.Replaces)); err != nil {
					return err
				}
				count--
			}
			if record.Data != nil {
				key := revisionKey(record.Revision)
				if err := objects.Put(key, encodeRecord(key, record)); err != nil {
					return err
				}
				count++
			}
		}
		return tx.Bucket(metaBucket).Put(stateKey, encodeState(b.revision, count))
	})
	if err != nil {
		return explain(b.db.Path(), err)
	}
	b.records = count
	return nil
}

// Close implements store.Backend.
func (b *Backend) Close() error { return b.db.Close() }

func explain(path string, err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return fmt.Errorf("the disk that holds %s is full, so nothing was stored: free some space and try again (%w)", filepath.Dir(path), err)
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
