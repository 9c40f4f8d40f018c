package bolt

import (
	"bytes"
	"errors"
	"io/fs"
	"os"

	"github.com/pinnace-k8s/pinnace/internal/durable"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// ReadAll returns the records and the revision of a file that no server has open.
func ReadAll(path string) (records []*store.Record, revision int64, err error) {
	if _, err := os.Stat(path); err != nil {
		return nil, 0, err
	}
	b, err := Open(path)
	if err != nil {
		return nil, 0, err
	}
	revision, err = b.Load(func(record *store.Record) error {
		record.Data = bytes.Clone(record.Data)
		records = append(records, record)
		return nil
	})
	return records, revision, errors.Join(err, b.Close())
}

// Replace puts a file with these records, whose revisions rise by one, in the place of the present one, which may be
// damaged or missing. That one moves to aside.
func Replace(path, aside string, records []*store.Record, revision int64) error {
	draft := path + ".restored"
	defer os.Remove(draft)
	if err := create(draft); err != nil {
		return err
	}
	b, err := Open(draft)
	if err != nil {
		return err
	}
	if _, err := b.Load(nil); err != nil { // it has no records to visit
		return errors.Join(err, b.Close())
	}
	b.state.revision = revision - int64(len(records))
	if err := errors.Join(b.Commit(records), b.Close()); err != nil {
		return err
	}
	if err := os.Rename(path, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return durable.Rename(draft, path)
}
