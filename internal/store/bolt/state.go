package bolt

import (
	"encoding/binary"

	"go.etcd.io/bbolt"
)

// state sums up the file. A page that the disk failed to write holds older records with good checksums, which only
// the sum and the transaction give away.
type state struct {
	revision    int64 // the latest that was given out
	records     int64
	sum         int64 // of the records' revisions; it may wrap around
	transaction int64 // bbolt's, in which this was written
}

func (s *state) add(revision int64)    { s.records, s.sum = s.records+1, s.sum+revision }
func (s *state) remove(revision int64) { s.records, s.sum = s.records-1, s.sum-revision }

func (s *state) save(tx *bbolt.Tx) error {
	s.transaction = int64(tx.ID())
	value := make([]byte, 4, 4+4*binary.MaxVarintLen64)
	for _, number := range []int64{s.revision, s.records, s.sum, s.transaction} {
		value = binary.AppendUvarint(value, uint64(number))
	}
	return tx.Bucket(metaBucket).Put(stateKey, withChecksum(stateKey, value))
}

func decodeState(value []byte) (state, error) {
	r := open(stateKey, value)
	s := state{revision: r.number(), records: r.number(), sum: r.number(), transaction: r.number()}
	return s, r.err
}
