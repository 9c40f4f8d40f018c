package bolt

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

// Format 1. The bucket "objects" maps a big-endian revision to the record of a live object:
//
//	CRC-32 of key and rest | time written | group | resource | namespace | name | n | n allocations | data
//
// Numbers are uvarints, and a string is its length and its bytes. The bucket "meta" holds "format", and "state":
// the same checksum and the four numbers of a state. It may also hold the "label" of a Rewrite.
const formatVersion = "1"

var (
	objectsBucket = []byte("objects")
	metaBucket    = []byte("meta")
	formatKey     = []byte("format")
	labelKey      = []byte("label")
	stateKey      = []byte("state")

	errChecksum = errors.New("a record fails its checksum")
)

func revisionKey(revision int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(revision)) }

func checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(key), crc32.IEEETable, body)
}

// withChecksum fills in the four bytes that value starts with.
func withChecksum(key, value []byte) []byte {
	binary.BigEndian.PutUint32(value, checksum(key, value[4:]))
	return value
}

func encodeRecord(key []byte, record *store.Record) []byte {
	value := make([]byte, 4, 128+len(record.Data))
	text := func(s string) { value = append(binary.AppendUvarint(value, uint64(len(s))), s...) }
	value = binary.AppendUvarint(value, uint64(record.Written.Unix()))
	text(record.Key.Resource.Group)
	text(record.Key.Resource.Resource)
	text(record.Key.Namespace)
	text(record.Key.Name)
	value = binary.AppendUvarint(value, uint64(len(record.Allocations)))
	for _, allocation := range record.Allocations {
		text(allocation)
	}
	return withChecksum(key, append(value, record.Data...))
}

func decodeRecord(key, value []byte) (*store.Record, error) {
	r := open(key, value)
	if len(key) != 8 {
		return nil, errChecksum
	}
	record := &store.Record{Revision: int64(binary.BigEndian.Uint64(key)), Written: time.Unix(r.number(), 0)}
	record.Key.Resource.Group, record.Key.Resource.Resource = r.text(), r.text()
	record.Key.Namespace, record.Key.Name = r.text(), r.text()
	for n := r.number(); n > 0 && r.err == nil; n-- {
		record.Allocations = append(record.Allocations, r.text())
	}
	record.Data = r.rest
	return record, r.err
}

// reader yields zero values once it has failed.
type reader struct {
	rest []byte
	err  error
}

func open(key, value []byte) *reader {
	if len(value) < 4 || binary.BigEndian.Uint32(value) != checksum(key, value[4:]) {
		return &reader{err: errChecksum}
	}
	return &reader{rest: value[4:]}
}

func (r *reader) number() int64 {
	value, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.rest, r.err = nil, errChecksum
		return 0
	}
	r.rest = r.rest[size:]
	return int64(value)
}

func (r *reader) text() string {
	size := r.number()
	if size < 0 || size > int64(len(r.rest)) {
		r.rest, r.err = nil, errChecksum
		return ""
	}
	text := string(r.rest[:size])
	r.rest = r.rest[size:]
	return text
}
