package snapshotfile

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

const (
	// maxEntryBytes holds the largest object in base64, and the allocations of a Service with every node port.
	maxEntryBytes = 8 << 20
	// maxRevision leaves room to count on.
	maxRevision = 1 << 62
)

// An unpacker reads a document one object at a time, so that it holds no more than it has found to be objects.
type unpacker struct {
	*json.Decoder
	input    *io.LimitedReader
	snapshot Snapshot
}

func unpack(packed []byte) (*Snapshot, error) {
	text, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	input := &io.LimitedReader{R: text, N: maxEntryBytes}
	u := &unpacker{Decoder: json.NewDecoder(input), input: input}
	if err := u.readDocument(); err != nil && input.N == 0 {
		return nil, fmt.Errorf("it has an entry of more than %d MiB", maxEntryBytes>>20)
	} else if err != nil {
		return nil, err
	}
	return &u.snapshot, nil
}

// readDocument takes the fields in the order in which Encode writes them.
func (u *unpacker) readDocument() error {
	s := &u.snapshot
	if err := errors.Join(u.expect(json.Delim('{'), "taken"), u.Decode(&s.Taken), u.expect("revision"), u.Decode(&s.Revision), u.expect("objects", json.Delim('['))); err != nil {
		return errors.New("it does not begin with its time and its revision")
	}
	if s.Revision < 1 || s.Revision > maxRevision {
		return fmt.Errorf("%d is no revision", s.Revision)
	}
	for seen := map[store.Key]bool{}; u.More(); u.input.N = maxEntryBytes {
		var e entry
		if err := u.Decode(&e); err != nil {
			return err
		}
		key := store.Key{Resource: schema.GroupResource{Group: e.Group, Resource: e.Resource}, Namespace: e.Namespace, Name: e.Name}
		if seen[key] || e.Resource == "" || e.Name == "" || len(e.Data) == 0 || e.Revision < 1 || e.Revision > s.Revision {
			return fmt.Errorf("its object number %d is incomplete or repeated", len(s.Records)+1)
		}
		seen[key] = true
		s.Records = append(s.Records, &store.Record{Key: key, Revision: e.Revision, Written: time.Unix(e.Written, 0), Allocations: e.Allocations, Data: e.Data})
	}
	return u.expect(json.Delim(']'), json.Delim('}'))
}

func (u *unpacker) expect(tokens ...json.Token) error {
	for _, want := range tokens {
		if got, err := u.Token(); err != nil || got != want {
			return fmt.Errorf("it lacks a %q", want)
		}
	}
	return nil
}
