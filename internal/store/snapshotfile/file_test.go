package snapshotfile

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"slices"
	"strings"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

const (
	start  = `{"taken":"2026-01-02T03:04:05Z","revision":9,"objects":[`
	object = `{"resource":"pods","namespace":"a","name":"b","revision":3,"written":1,"allocations":["ip"],"data":"e30="}`
)

// seal makes a file of any text, with a good checksum.
func seal(text string) []byte {
	file := bytes.NewBufferString(magic + formatVersion + "\n")
	packer, _ := gzip.NewWriterLevel(file, gzip.BestSpeed)
	_, _ = packer.Write([]byte(text))
	packer.Close()
	sum := sha256.Sum256(file.Bytes())
	return append(file.Bytes(), sum[:]...)
}

func TestAGoodChecksumDoesNotExcuseBadContent(t *testing.T) {
	for text, want := range map[string]string{
		"null":                               "does not begin",
		start + object:                       `lacks a "]"`,
		start + object + "," + object + "]}": "number 2 is incomplete or repeated",
		start + "{}]}":                       "number 1 is incomplete",
		strings.Replace(start, "9", "9223372036854775807", 1) + "]}": "is no revision",
		start + `{"name":"` + strings.Repeat("x", maxEntryBytes):     "more than 8 MiB",
	} {
		if _, err := Decode(seal(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s: got %v, want %q", text, err, want)
		}
	}
}

func TestTheLimitIsForEachObjectAndNotForAll(t *testing.T) {
	s := Snapshot{Revision: 1}
	for _, name := range strings.Split("abcde", "") {
		record := &store.Record{Key: store.Key{Name: name}, Revision: 1, Data: make([]byte, store.MaxObjectBytes)}
		record.Key.Resource.Resource = "secrets"
		s.Records = append(s.Records, record)
	}
	file, err := s.Encode()
	if err != nil {
		t.Fatal(err)
	}
	if read, err := Decode(file); err != nil || len(read.Records) != len(s.Records) {
		t.Errorf("got %v", err)
	}
}

func FuzzSnapshot(f *testing.F) {
	f.Add(start+"]}", uint(0))
	f.Add(start+object+","+strings.Replace(object, `"b"`, `"c"`, 1)+"]}", uint(300))
	f.Fuzz(func(t *testing.T, text string, bit uint) {
		s, err := Decode(seal(text))
		if err != nil || s.Taken.UTC().Year() < 0 || s.Taken.UTC().Year() > 9999 || s.Revision > maxRevision/2 {
			return
		}
		s.Renumber(0)
		file, err := s.Encode()
		if err != nil {
			t.Fatal(err)
		}
		again, err := Decode(file)
		if err != nil || again.Revision != s.Revision || !slices.EqualFunc(again.Records, s.Records, func(a, b *store.Record) bool {
			return a.Key == b.Key && a.Revision == b.Revision && a.Written.Equal(b.Written) && slices.Equal(a.Allocations, b.Allocations) && bytes.Equal(a.Data, b.Data)
		}) {
			t.Fatalf("%+v came back as %+v, %v", s, again, err)
		}
		at := bit / 8 % uint(len(file))
		if _, err := Decode(file[:at]); err == nil {
			t.Errorf("it passed when cut to %d bytes", at)
		}
		file[at] ^= 1 << (bit % 8)
		if _, err := Decode(file); err == nil {
			t.Errorf("it passed with a flipped bit in byte %d", at)
		}
	})
}
