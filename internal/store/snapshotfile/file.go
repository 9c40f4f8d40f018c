// Package snapshotfile writes all of a store's objects into one checksummed file, and reads them back.
package snapshotfile

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

// Format 1 is the line "pinnace snapshot 1", a gzipped JSON document, and the SHA-256 of both.
const (
	magic         = "pinnace snapshot "
	formatVersion = "1"
)

// Snapshot is a store's objects at one revision. Their data is as on disk, and so encrypted if it is there.
type Snapshot struct {
	Taken    time.Time
	Revision int64
	Records  []*store.Record
}

type document struct {
	Taken    time.Time `json:"taken"`
	Revision int64     `json:"revision"`
	Objects  []entry   `json:"objects"`
}

type entry struct {
	Group       string   `json:"group,omitempty"`
	Resource    string   `json:"resource"`
	Namespace   string   `json:"namespace,omitempty"`
	Name        string   `json:"name"`
	Revision    int64    `json:"revision"`
	Written     int64    `json:"written"`
	Allocations []string `json:"allocations,omitempty"`
	Data        []byte   `json:"data"`
}

// Encode returns the file's content.
func (s *Snapshot) Encode() ([]byte, error) {
	content := document{Taken: s.Taken.UTC().Truncate(time.Second), Revision: s.Revision, Objects: []entry{}}
	for _, r := range s.Records {
		content.Objects = append(content.Objects, entry{
			Group: r.Key.Resource.Group, Resource: r.Key.Resource.Resource, Namespace: r.Key.Namespace, Name: r.Key.Name,
			Revision: r.Revision, Written: r.Written.Unix(), Allocations: r.Allocations, Data: r.Data,
		})
	}
	slices.SortFunc(content.Objects, func(a, b entry) int { return cmp.Compare(a.Revision, b.Revision) })
	file := bytes.NewBufferString(magic + formatVersion + "\n")
	packer := gzip.NewWriter(file)
	if err := errors.Join(json.NewEncoder(packer).Encode(content), packer.Close()); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(file.Bytes())
	return append(file.Bytes(), sum[:]...), nil
}

// Decode checks and reads a file's content. Its errors complete a sentence that begins with the file's name.
func Decode(file []byte) (*Snapshot, error) {
	packed, err := verify(file)
	if err != nil {
		return nil, err
	}
	s, err := unpack(packed)
	if err != nil {
		return nil, fmt.Errorf("is damaged (%w): use another snapshot", err)
	}
	return s, nil
}

func verify(file []byte) (packed []byte, err error) {
	if !bytes.HasPrefix(file, []byte(magic)) {
		return nil, errors.New("is not a Pinnace snapshot, or its start is damaged: use a file from `pinnace snapshot save`")
	}
	end := max(len(file)-sha256.Size, 0)
	if sum := sha256.Sum256(file[:end]); !bytes.Equal(sum[:], file[end:]) {
		return nil, errors.New("is damaged (it fails its checksum, as when it was cut short or changed): use another copy or another snapshot")
	}
	version, packed, _ := bytes.Cut(bytes.TrimPrefix(file[:end], []byte(magic)), []byte("\n"))
	if string(version) != formatVersion {
		return nil, fmt.Errorf("has format version %.10q, and this program reads only %q: use the newer Pinnace that wrote it", version, formatVersion)
	}
	return packed, nil
}

// Renumber gives the objects new revisions, so that every watch from before is too old and its client lists again.
// They lie above the revision that the replaced store reached. That store may be lost, so they also lie above the
// time in microseconds, which no store overtakes.
func (s *Snapshot) Renumber(reached int64) {
	s.Revision = max(s.Revision, reached, time.Now().UnixMicro())
	for _, record := range s.Records {
		s.Revision++
		record.Revision = s.Revision
	}
}
