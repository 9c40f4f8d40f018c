package bolt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
)

// The layout of bbolt's pages. The head is the page's number, its type, a count of elements, and a count of further
// pages that belong to it.
const (
	pageHeadSize   = 16
	elementSize    = 16
	bucketHeadSize = 16

	branchPage   = 0x01
	leafPage     = 0x02
	freeListPage = 0x10

	bucketElement = 0x01
)

type page []byte

func (p page) kind() uint16 { return binary.NativeEndian.Uint16(p[8:]) }
func (p page) count() int   { return int(binary.NativeEndian.Uint16(p[10:])) }

func (p page) uint32At(offset int) int64 { return int64(binary.NativeEndian.Uint32(p[offset:])) }

var errOverrun = errors.New("it points past its own end")

// A walk visits each page that is in use.
type walk struct {
	file     *os.File
	pageSize int64
	taken    []bool
	waiting  []uint64
	buffer   page
}

// checkPages proves that every count and pointer stays within bounds, and that no page is reached twice. bbolt trusts
// them, even in its own check, so that one flipped bit would make it loop, fill the memory or end the process.
func checkPages(file *os.File, h *header) error {
	w := &walk{file: file, pageSize: h.pageSize(), taken: make([]bool, h.pages()), waiting: []uint64{h.root()}}
	if err := w.visit(h.freeList(), w.takeFree); err != nil {
		return err
	}
	for len(w.waiting) > 0 {
		next := w.waiting[0]
		w.waiting = w.waiting[1:]
		if err := w.visit(next, w.follow); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) visit(number uint64, check func(page) error) error {
	w.buffer = w.buffer[:0]
	err := w.read(number, 1)
	if err == nil {
		err = w.read(number+1, w.buffer.uint32At(12))
	}
	if err == nil && binary.NativeEndian.Uint64(w.buffer) != number {
		err = errors.New("it bears another number")
	}
	if err == nil {
		err = check(w.buffer)
	}
	if err != nil {
		return fmt.Errorf("page %d: %w", number, err)
	}
	return nil
}

// read appends pages to the buffer.
func (w *walk) read(first uint64, count int64) error {
	for i := range uint64(count) {
		if err := w.take(first + i); err != nil {
			return err
		}
	}
	start, size := len(w.buffer), int(count*w.pageSize)
	w.buffer = slices.Grow(w.buffer, size)[:start+size]
	_, err := w.file.ReadAt(w.buffer[start:], int64(first)*w.pageSize)
	return err
}

func (w *walk) take(number uint64) error {
	if number < 2 || number >= uint64(len(w.taken)) || w.taken[number] {
		return fmt.Errorf("page %d is outside the data, or has two uses", number)
	}
	w.taken[number] = true
	return nil
}

func (w *walk) takeFree(p page) error {
	count, numbers := uint64(p.count()), p[pageHeadSize:]
	if count == math.MaxUint16 {
		count, numbers = binary.NativeEndian.Uint64(numbers), numbers[8:]
	}
	if p.kind() != freeListPage || count > uint64(len(numbers)/8) {
		return errors.New("it is no list of free pages")
	}
	for i := range count {
		if err := w.take(binary.NativeEndian.Uint64(numbers[8*i:])); err != nil {
			return err
		}
	}
	return nil
}

func (w *walk) follow(p page) error {
	if p.kind() != branchPage || p.count() == 0 {
		return checkLeaf(p, w.followBucket)
	}
	for at := pageHeadSize; at < pageHeadSize+p.count()*elementSize; at += elementSize {
		if at+elementSize > len(p) || p.uint32At(at)+p.uint32At(at+4) > int64(len(p)-at) {
			return errOverrun
		}
		w.waiting = append(w.waiting, binary.NativeEndian.Uint64(p[at+8:]))
	}
	return nil
}

// followBucket takes a value that names a bucket's first page, or else holds its only one.
func (w *walk) followBucket(value []byte) error {
	if len(value) < bucketHeadSize {
		return errOverrun
	}
	if root := binary.NativeEndian.Uint64(value); root != 0 {
		w.waiting = append(w.waiting, root)
		return nil
	}
	return checkLeaf(value[bucketHeadSize:], func([]byte) error { return errors.New("it has a bucket within a bucket") })
}

func checkLeaf(p page, checkBucket func(value []byte) error) error {
	if len(p) < pageHeadSize || p.kind() != leafPage {
		return errors.New("it is of the wrong type")
	}
	for at := pageHeadSize; at < pageHeadSize+p.count()*elementSize; at += elementSize {
		if at+elementSize > len(p) {
			return errOverrun
		}
		valueStart := int64(at) + p.uint32At(at+4) + p.uint32At(at+8)
		valueEnd := valueStart + p.uint32At(at+12)
		if valueEnd > int64(len(p)) {
			return errOverrun
		}
		if p.uint32At(at)&bucketElement != 0 {
			if err := checkBucket(p[valueStart:valueEnd]); err != nil {
				return err
			}
		}
	}
	return nil
}
