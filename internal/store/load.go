package store

import (
	"bytes"
	"runtime"
)

const recordsPerTask = 256

// loader decodes a backend's records on all cores while it reads further ones, and enters them in their order.
type loader struct {
	store    *Store
	records  []*Record
	underWay []*decoding
}

type decoding struct {
	records []*Record
	entries []*Entry
	errs    []error
	done    chan struct{}
}

func (l *loader) add(record *Record) error {
	kept := *record
	kept.Data = bytes.Clone(record.Data)
	l.records = append(l.records, &kept)
	switch {
	case record.Unreadable != nil:
		// A record without its key must stop the load before the backend goes on to encrypt the rest anew.
		return l.flush()
	case len(l.records) < recordsPerTask:
		return nil
	}
	l.decode()
	return l.enterAllBut(2 * runtime.GOMAXPROCS(0))
}

func (l *loader) flush() error {
	l.decode()
	return l.enterAllBut(0)
}

func (l *loader) decode() {
	d := &decoding{records: l.records, entries: make([]*Entry, len(l.records)), errs: make([]error, len(l.records)), done: make(chan struct{})}
	l.records, l.underWay = nil, append(l.underWay, d)
	go func() {
		defer close(d.done)
		for i, record := range d.records {
			d.entries[i], d.errs[i] = l.store.loadEntry(record)
		}
	}()
}

func (l *loader) enterAllBut(latest int) error {
	for s := l.store; len(l.underWay) > latest; l.underWay = l.underWay[1:] {
		d := l.underWay[0]
		<-d.done
		for i, record := range d.records {
			switch {
			case d.errs[i] == nil:
				d.entries[i].stamp(record.Revision)
				s.replace(record.Key, nil, d.entries[i])
			case s.options.KeepUnreadable:
				s.setAside(record, d.errs[i])
			default:
				return d.errs[i]
			}
		}
	}
	return nil
}
