package etcd

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

// Format 1. Below the prefix are:
//
//	state                               the JSON of a state
//	keys                                the cluster's keys, sealed
//	servers/LEASE                       a live server; the oldest leads
//	restoring                           written to number a generation
//	data/GENERATION/head                written with each object, so that its revision is that of the latest write
//	data/GENERATION/objects/GROUP/RESOURCE/NAMESPACE/NAME
//	data/GENERATION/allocations/NAME    the key of the holder
//	data/GENERATION/turns/NUMBER        written with each write that takes a turn
//
// An object's value is: time written | n | n allocations | data. Numbers are uvarints, and a string is its length and
// its bytes.
const formatVersion = "1"

// turnKeys bounds the keys that turns leave behind. Two names that share one only make a write try again.
const turnKeys = 1024

// state says where the objects are. Only a restore changes it.
type state struct {
	Format     string `json:"format"`
	Generation int64  `json:"generation"`
	// Offset is added to etcd's revisions.
	Offset int64 `json:"offset"`
	// Restored names the restore that made the generation.
	Restored string `json:"restored,omitempty"`

	revision int64 // of its key
}

// layout is the prefix, with a slash at its end.
type layout string

func (l layout) state() string     { return string(l) + "state" }
func (l layout) keys() string      { return string(l) + "keys" }
func (l layout) servers() string   { return string(l) + "servers/" }
func (l layout) restoring() string { return string(l) + "restoring" }

func (l layout) server(lease int64) string { return fmt.Sprintf("%s%016x", l.servers(), lease) }

func (l layout) generation(number int64) generation {
	return generation(fmt.Sprintf("%sdata/%016x/", l, number))
}

// generation is the prefix of one whole set of objects. Later ones sort later.
type generation string

func (g generation) head() string        { return string(g) + "head" }
func (g generation) objects() string     { return string(g) + "objects/" }
func (g generation) allocations() string { return string(g) + "allocations/" }

func (g generation) turn(name string) string {
	return fmt.Sprintf("%sturns/%d", g, crc32.ChecksumIEEE([]byte(name))%turnKeys)
}

func (g generation) object(key store.Key) string {
	return g.objects() + key.Resource.Group + "/" + key.Resource.Resource + "/" + key.Path()
}

func (g generation) parseKey(key []byte) (store.Key, error) {
	parts := strings.SplitN(strings.TrimPrefix(string(key), g.objects()), "/", 4)
	if len(parts) < 4 {
		return store.Key{}, errNoRecord
	}
	return store.Key{Resource: schema.GroupResource{Group: parts[0], Resource: parts[1]}, Namespace: parts[2], Name: parts[3]}, nil
}

var errNoRecord = errors.New("it is no object of Pinnace's")

func encodeValue(record *store.Record, data []byte) string {
	value := binary.AppendUvarint(make([]byte, 0, 64+len(data)), uint64(record.Written.UnixMilli()))
	value = binary.AppendUvarint(value, uint64(len(record.Allocations)))
	for _, allocation := range record.Allocations {
		value = append(binary.AppendUvarint(value, uint64(len(allocation))), allocation...)
	}
	return string(append(value, data...))
}

func decodeValue(value []byte, record *store.Record) error {
	number := func() uint64 {
		n, size := binary.Uvarint(value)
		if size <= 0 {
			value = nil
			return 0
		}
		value = value[size:]
		return n
	}
	record.Written = time.UnixMilli(int64(number()))
	for n := number(); n > 0; n-- {
		size := number()
		if size == 0 || size > uint64(len(value)) {
			return errNoRecord
		}
		record.Allocations, value = append(record.Allocations, string(value[:size])), value[size:]
	}
	if record.Data = value; len(value) == 0 {
		return errNoRecord
	}
	return nil
}
