package bolt

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

var pageSize = os.Getpagesize()

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// model is an open file, and the records whose commits it has acknowledged.
type model struct {
	*Backend
	path    string
	records map[string]store.Record
}

func load(path string) (*model, error) {
	b, err := Open(path)
	if err != nil {
		return nil, err
	}
	m := &model{b, path, map[string]store.Record{}}
	_, err = b.Load(func(r *store.Record) error {
		if _, twice := m.records[r.Key.Name]; twice {
			return fmt.Errorf("%s has two records", r.Key.Name)
		}
		r.Data = bytes.Clone(r.Data)
		m.records[r.Key.Name] = *r
		return nil
	})
	if err != nil {
		b.Close()
	}
	return m, err
}

func newModel(t testing.TB) *model {
	m, err := load(filepath.Join(t.TempDir(), "store.db"))
	check(t, err)
	return m
}

// put deletes the objects if there is no data.
func (m *model) put(data []byte, names ...string) error {
	var batch []*store.Record
	for _, name := range names {
		batch = append(batch, &store.Record{Key: store.Key{Name: name}, Replaces: m.records[name].Revision, Data: data})
	}
	if err := m.Commit(batch); err != nil {
		return err
	}
	for _, r := range batch {
		if m.records[r.Key.Name] = *r; data == nil {
			delete(m.records, r.Key.Name)
		}
	}
	return nil
}

func (m *model) holds(want map[string]store.Record) bool {
	return maps.EqualFunc(m.records, want, func(a, b store.Record) bool { return a.Revision == b.Revision && bytes.Equal(a.Data, b.Data) })
}

func (m *model) checkSurvivesARestart(t testing.TB) {
	t.Helper()
	check(t, m.Close())
	again, err := load(m.path)
	check(t, err)
	defer again.Close()
	if !again.holds(m.records) {
		t.Fatalf("a restart found %d records that differ from the %d acknowledged ones", len(again.records), len(m.records))
	}
}

// sample is a file with every type of page, as it was after each of its last commits.
type sample struct {
	ages    [][]byte // the newest first
	records map[string]store.Record
}

func newSample(t testing.TB) sample {
	m := newModel(t)
	defer m.Close()
	var names []string
	for i := range 40 {
		names = append(names, fmt.Sprint(i))
	}
	check(t, m.put(bytes.Repeat([]byte("s"), pageSize/12), names...))
	check(t, m.put(bytes.Repeat([]byte("l"), 2*pageSize), "3"))
	check(t, m.put(nil, names[10:15]...))
	check(t, m.put(bytes.Repeat([]byte("m"), pageSize/12), names[20:30]...))
	var s sample
	for i := range 8 {
		check(t, m.put(fmt.Append(nil, "beat ", i), "lease"))
		file, err := os.ReadFile(m.path)
		check(t, err)
		s.ages = slices.Insert(s.ages, 0, file)
	}
	used := (len(bytes.TrimRight(s.ages[0], "\x00"))/pageSize + 1) * pageSize
	for i := range s.ages {
		s.ages[i] = s.ages[i][:used]
	}
	s.records = m.records
	return s
}

// The ways to damage a file.
const (
	cut = iota
	zeroPage
	flipBit
	setWord
	copyPage
	agePage
	ways
)

// harmSize is the bytes that describe one harm: the way, a page, an offset in it, and a number.
const harmSize = 8

func harm(way, page, offset int, number uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16([]byte{byte(way), byte(page)}, uint16(offset)), number)
}

func (s sample) damage(harms []byte) []byte {
	file := slices.Clone(s.ages[0])
	pages, size := len(file)/pageSize, len(file)
	for ; len(harms) >= harmSize; harms = harms[harmSize:] {
		start, offset, number := int(harms[1])%pages*pageSize, int(binary.BigEndian.Uint16(harms[2:]))%(pageSize-3), binary.BigEndian.Uint32(harms[4:])
		switch page := file[start : start+pageSize]; harms[0] % ways {
		case cut:
			size = start + offset
		case zeroPage:
			clear(page)
		case flipBit:
			page[offset] ^= 1 << (number % 8)
		case setWord:
			binary.NativeEndian.PutUint32(page[offset:], number)
		case copyPage:
			copy(page, file[int(number%uint32(pages))*pageSize:])
		case agePage:
			copy(page, s.ages[number%uint32(len(s.ages))][start:])
		}
	}
	return file[:size]
}

// try demands that a file opens whole, as when the damage hit unused space, or is refused and left as it is.
func (s sample) try(t *testing.T, path string, harms []byte) (refused bool) {
	file := s.damage(harms)
	check(t, os.WriteFile(path, file, 0o600))
	defer os.Remove(path) // ext4 would sync a file that is overwritten
	m, err := load(path)
	if err != nil {
		if after, _ := os.ReadFile(path); !strings.Contains(err.Error(), "is damaged") || !bytes.Equal(after, file) {
			t.Fatalf("%x: the file was changed, or refused without the cause: %v", harms, err)
		}
		return true
	}
	defer m.Close()
	if !m.holds(s.records) && !s.isEarlierFile(file) {
		t.Fatalf("%x: the file opened with other records", harms)
	}
	return false
}

// isEarlierFile says whether an earlier header has taken the newest one's place, as if the last commit never happened.
func (s sample) isEarlierFile(file []byte) bool {
	headerOf := func(file []byte, page int) string { return string(file[page*pageSize+pageHeadSize:][:64]) }
	newest := 0
	if headerOf(s.ages[0], 0) == headerOf(s.ages[1], 0) {
		newest = 1
	}
	return slices.ContainsFunc(s.ages[1:], func(age []byte) bool {
		return headerOf(file, newest) == headerOf(age, 0) || headerOf(file, newest) == headerOf(age, 1)
	})
}

func TestDamageIsNeverSilent(t *testing.T) {
	s, path, random := newSample(t), filepath.Join(t.TempDir(), "store.db"), rand.New(rand.NewPCG(1, 2))
	var refused [ways]int
	try := func(way, page, offset int, number uint32) {
		if s.try(t, path, harm(way, page, offset, number)) {
			refused[way]++
		}
	}
	pages := len(s.ages[0]) / pageSize
	for page := range pages {
		try(cut, page, 0, 0)
		try(cut, page, random.IntN(pageSize), 0)
		try(zeroPage, page, 0, 0)
		try(copyPage, page, 0, random.Uint32())
		for age := range s.ages {
			try(agePage, page, 0, uint32(age))
		}
		// Counts and pointers are at a page's start. Its own number there makes a loop.
		for offset := 8; offset < 48; offset += 4 {
			try(setWord, page, offset, uint32(page))
			try(flipBit, page, offset+3, 6)
			try(flipBit, page, random.IntN(256), random.Uint32())
		}
	}
	if slices.Contains(refused[:], 0) {
		t.Errorf("a way of damage never hit anything: %v", refused)
	}
}

func FuzzDamagedFile(f *testing.F) {
	s, path := newSample(f), filepath.Join(f.TempDir(), "store.db")
	for way := range ways {
		f.Add(slices.Concat(harm(way, 2+way, 12, 1), harm(agePage, 3+way, 0, 2)))
	}
	f.Fuzz(func(t *testing.T, harms []byte) { s.try(t, path, harms) })
}

func TestDamageUnderARunningServerFailsItsWrites(t *testing.T) {
	m := newModel(t)
	check(t, m.put([]byte("1"), "a"))
	if err := os.Truncate(m.path, 0); err != nil {
		t.Skipf("this system protects a file that is in use: %v", err)
	}
	for range 2 {
		if err := m.put([]byte("2"), "a"); err == nil || !strings.Contains(err.Error(), "pinnace snapshot save") {
			t.Errorf("got %v", err)
		}
	}
	check(t, m.Close())
}
