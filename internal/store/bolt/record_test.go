package bolt

import (
	"reflect"
	"testing"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

// The fuzzer cannot guess a checksum, so each value gets a good one.
func FuzzRecord(f *testing.F) {
	key := revisionKey(7)
	f.Add(encodeRecord(key, &store.Record{Key: store.Key{Namespace: "a", Name: "b"}, Written: time.Unix(9, 0), Allocations: []string{"ip"}, Data: []byte("{}")})[4:])
	f.Add([]byte("\x00\x00\x00\x00\x00\xff\xff\xff\xff\xff\xff\xff\xff\x7f"))
	f.Fuzz(func(t *testing.T, body []byte) {
		record, err := decodeRecord(key, withChecksum(key, append(make([]byte, 4), body...)))
		if err != nil {
			return
		}
		value := encodeRecord(key, record)
		if again, err := decodeRecord(key, value); err != nil || !reflect.DeepEqual(again, record) {
			t.Errorf("%+v came back as %+v, %v", record, again, err)
		}
		if _, err := decodeRecord(revisionKey(8), value); err == nil {
			t.Error("the record passed under another key")
		}
	})
}
