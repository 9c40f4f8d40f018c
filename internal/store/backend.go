package store

import "time"

// Record is one write as a backend sees it.
type Record struct {
	Key         Key
	Revision    int64
	Replaces    int64 // the revision of the object's previous record, or 0
	Written     time.Time
	Allocations []string
	Data        []byte // nil for a deletion
	Unreadable  error  // set by a Load that cannot give the data
}

// Backend gives each write its own revision, makes it durable, and replays it. The store never calls it
// concurrently.
type Backend interface {
	// Load visits the record of every live object, and returns the latest revision, which is at least 1.
	// A record's Data is valid only during the visit.
	Load(visit func(*Record) error) (revision int64, err error)
	// Commit sets rising revisions on the records, and returns once all are durable. After an error they may or
	// may not be, so their revisions must not be given out again.
	Commit(records []*Record) error
	Close() error
}

// InMemory returns a backend that keeps nothing. It starts with the given records, at a revision not below theirs.
func InMemory(records []*Record, revision int64) Backend {
	return &memory{initial: records, revision: revision}
}

type memory struct {
	initial  []*Record
	revision int64
}

func (m *memory) Load(visit func(*Record) error) (int64, error) {
	for _, record := range m.initial {
		if err := visit(record); err != nil {
			return 0, err
		}
	}
	m.initial = nil
	return m.revision, nil
}

func (m *memory) Commit(records []*Record) error {
	for _, record := range records {
		m.revision++
		record.Revision = m.revision
	}
	return nil
}

func (*memory) Close() error { return nil }
