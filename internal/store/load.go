package store

import (
	"bytes"
	"runtime"
	"sync"
)

const recordsPerTask = 256

// loader decodes a backend's records on all cores, and enters them in their order.
type loader struct {
	store   *Store
	records []*Record
}

func (l *loader) add(record *Record) error {
	kept := *record
	kept.Data = bytes.Clone(record.Data)
	// A record without its key must stop the load before the backend goes on to encrypt the rest anew.
	if l.records = append(l.records, &kept); record.Unreadable == nil && len(l.records) < recordsPerTask*runtime.GOMAXPROCS(0) {
		return nil
	}
	return l.flush()
}

func (l *loader) flush() error {
	s, records := l.store, l.records
	l.records = nil
	entries, errs := make([]*Entry, len(records)), make([]error, len(records))
	var decoders sync.WaitGroup
	for from := 0; from < len(records); from += recordsPerTask {
		decoders.Go(func() {
			for i := from; i < min(from+recordsPerTask, len(records)); i++ {
				entries[i], errs[i] = s.loadEntry(records[i])
			}
		})
	}
	decoders.Wait()
	for i, record := range records {
		switch {
		case errs[i] == nil:
			entries[i].stamp(record.Revision)
			s.replace(record.Key, nil, entries[i])
		case s.options.KeepUnreadable:
			s.setAside(record, errs[i])
		default:
			return errs[i]
		}
	}
	return nil
}
