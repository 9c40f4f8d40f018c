// Package encryption encrypts objects on their way from the store to its backend.
package encryption

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

// Rewritable is a backend that can replace all that it holds.
type Rewritable interface {
	store.Backend
	// Label is that of the latest Rewrite, or empty. It is known once Load has returned.
	Label() string
	// Rewrite replaces the data of every live record, at the same revision, and keeps no trace of any earlier data.
	// After a crash, all of it has happened or none.
	Rewrite(label string, change func(*store.Record) ([]byte, error)) error
}

type backend struct {
	Rewritable
	config Config
}

// Wrap returns a backend that encrypts. With the zero Config it changes no data, and explains what it cannot read.
func Wrap(inner Rewritable, config Config) store.Backend { return &backend{inner, config} }

// Load also completes a change of keys, once the visitor has taken every record. One that is unreadable stays as it is.
func (b *backend) Load(visit func(*store.Record) error) (int64, error) {
	stale := false
	revision, err := b.Rewritable.Load(func(record *store.Record) error {
		old, err := b.config.Decrypt(record)
		stale, record.Unreadable = stale || old, err
		return visit(record)
	})
	// Under a new label, deleted objects may be left in the file even if no live one is stale.
	if label := b.config.label(); err == nil && (stale || label != b.Label()) {
		err = b.Rewrite(label, func(record *store.Record) ([]byte, error) {
			if _, err := b.config.Decrypt(record); err != nil {
				return record.Data, nil //nolint:nilerr // its key may still turn up
			}
			return b.config.Encrypt(record)
		})
	}
	return revision, err
}

func (b *backend) Commit(records []*store.Record) (err error) {
	if len(b.config.rules) == 0 {
		return b.Rewritable.Commit(records)
	}
	encrypted := make([]*store.Record, len(records))
	for i, record := range records {
		if encrypted[i] = new(*record); record.Data == nil {
			continue
		}
		if encrypted[i].Data, err = b.config.Encrypt(record); err != nil {
			return err
		}
	}
	err = b.Rewritable.Commit(encrypted)
	for i, record := range records {
		record.Revision = encrypted[i].Revision
	}
	return err
}

// Encrypt returns a record's data as it is stored.
func (c Config) Encrypt(record *store.Record) ([]byte, error) {
	return c.keysFor(record.Key.Resource)[0].encrypt(record)
}

// Decrypt replaces the record's data, and reports whether another key would write it now.
func (c Config) Decrypt(record *store.Record) (stale bool, err error) {
	keys := c.keysFor(record.Key.Resource)
	for i, k := range keys {
		if data, ok := k.decrypt(record); ok {
			record.Data = data
			return i > 0, nil
		}
	}
	return false, fmt.Errorf("%s %s cannot be read, and the data was left as it is: %s", record.Key.Resource, record.Key.Path(), c.explain(record, keys))
}

func (c Config) explain(record *store.Record, keys []key) string {
	rest, encrypted := bytes.CutPrefix(record.Data, []byte(encryptedPrefix))
	parts := bytes.SplitN(rest, []byte(":"), 4)
	if !encrypted || len(parts) < 4 {
		return fmt.Sprintf(`it is not encrypted yet: add "- identity: {}" as the last of its providers in %s, for one start`, c.path)
	}
	cause := fmt.Sprintf("it is encrypted with the %s key %q", parts[0], parts[2])
	switch {
	case c.path == "":
		return cause + ": give --encryption-provider-config a file that has this key"
	case slices.ContainsFunc(keys, func(k key) bool { return k.prefix != "" && bytes.HasPrefix(record.Data, []byte(k.prefix)) }):
		return fmt.Sprintf("%s, and the key of that name in %s is another: put its old secret back, and give a new secret a new name", cause, c.path)
	}
	return fmt.Sprintf("%s: add this key to the providers of %s in %s", cause, record.Key.Resource, c.path)
}
