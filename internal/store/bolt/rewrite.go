package bolt

import (
	"errors"
	"os"

	"go.etcd.io/bbolt"

	"github.com/pinnace-k8s/pinnace/internal/durable"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// Label is that of the latest Rewrite, or empty. It is known once Load has returned.
func (b *Backend) Label() string { return b.label }

// Rewrite replaces the data of every live record, at the same revision. It makes a new file, because the free pages
// of the old one still hold earlier data.
func (b *Backend) Rewrite(label string, change func(*store.Record) ([]byte, error)) error {
	path, next := b.path, b.state
	draft := path + ".rewritten"
	defer os.Remove(draft)
	if err := create(draft); err != nil {
		return err
	}
	db, err := openFile(draft)
	if err != nil {
		return explain(path, err)
	}
	err = b.db.View(func(from *bbolt.Tx) error {
		return db.Update(func(to *bbolt.Tx) error { return errors.Join(copyChanged(from, to, label, change), next.save(to)) })
	})
	if err = errors.Join(err, db.Close()); err != nil {
		return explain(path, err)
	}
	// Windows cannot replace a file that is open.
	if err := b.db.Close(); err != nil {
		return explain(path, err)
	}
	if err := durable.Rename(draft, path); err != nil {
		return explain(path, err)
	}
	if err := b.reopen(); err != nil {
		return explain(path, err)
	}
	b.state, b.label = next, label
	return nil
}

func copyChanged(from, to *bbolt.Tx, label string, change func(*store.Record) ([]byte, error)) error {
	meta, objects := to.Bucket(metaBucket), to.Bucket(objectsBucket)
	objects.FillPercent = 0.9 // keys only ascend
	if label != "" {
		if err := meta.Put(labelKey, []byte(label)); err != nil {
			return err
		}
	}
	return from.Bucket(objectsBucket).ForEach(func(key, value []byte) error {
		record, err := decodeRecord(key, value)
		if err != nil {
			return err
		}
		if record.Data, err = change(record); err != nil {
			return err
		}
		return objects.Put(key, encodeRecord(key, record))
	})
}
