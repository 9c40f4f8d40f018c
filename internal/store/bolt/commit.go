package bolt

import (
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"go.etcd.io/bbolt"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

// Commit implements store.Backend.
func (b *Backend) Commit(records []*store.Record) error {
	for _, record := range records {
		b.state.revision++
		record.Revision = b.state.revision
	}
	if err := b.settle(); err != nil {
		return err
	}
	next := b.state
	err := guard(b.path, func() error {
		return b.db.Update(func(tx *bbolt.Tx) error { return write(tx, records, &next) })
	})
	if err == nil {
		b.state = next
		return nil
	}
	b.failure = err
	_ = b.settle() // if the disk still fails, the next commit tries again
	return explain(b.path, err)
}

func write(tx *bbolt.Tx, records []*store.Record, next *state) error {
	objects := tx.Bucket(objectsBucket)
	objects.FillPercent = 0.9 // keys only ascend
	for _, record := range records {
		if record.Replaces != 0 {
			if err := objects.Delete(revisionKey(record.Replaces)); err != nil {
				return err
			}
			next.remove(record.Replaces)
		}
		if record.Data != nil {
			key := revisionKey(record.Revision)
			if err := objects.Put(key, encodeRecord(key, record)); err != nil {
				return err
			}
			next.add(record.Revision)
		}
	}
	return next.save(tx)
}

// settle takes the file back to the last acknowledged write. When only its final sync has failed, bbolt goes on from
// a transaction that the store has refused, and that may not be on the disk.
func (b *Backend) settle() error {
	if b.failure == nil {
		return nil
	}
	if errors.Is(b.failure, errDamaged) {
		return explain(b.path, b.failure)
	}
	err := revertHeader(b.path, b.state.transaction, b.pageSize)
	if err == nil {
		err = b.reopen()
	}
	if err != nil {
		b.failure = err
		return explain(b.path, b.failure)
	}
	b.failure = nil
	return nil
}

func explain(path string, err error) error {
	switch {
	case errors.Is(err, errDamaged):
		return fmt.Errorf("%w. The objects in memory are whole: keep them with `pinnace snapshot save` before the server stops", err)
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("the disk that holds %s is full, so nothing was stored: free some space and try again (%w)", filepath.Dir(path), err)
	}
	return fmt.Errorf("cannot write %s (%w): check the disk and its file system, and try again", path, err)
}
