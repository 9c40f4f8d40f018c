package bolt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
)

// A header says where the pages of one transaction are. The first two pages of a bbolt file each have one, and
// transactions write them in turn.
type header [64]byte

func (h *header) pageSize() int64     { return int64(binary.NativeEndian.Uint32(h[8:])) }
func (h *header) root() uint64        { return binary.NativeEndian.Uint64(h[16:]) }
func (h *header) freeList() uint64    { return binary.NativeEndian.Uint64(h[32:]) }
func (h *header) pages() uint64       { return binary.NativeEndian.Uint64(h[40:]) }
func (h *header) transaction() uint64 { return binary.NativeEndian.Uint64(h[48:]) }

func readHeader(file *os.File, pageStart int64) (*header, error) {
	var h header
	if _, err := file.ReadAt(h[:], pageStart+pageHeadSize); err != nil {
		return nil, fmt.Errorf("its header cannot be read: %w", err)
	}
	sum := fnv.New64a()
	sum.Write(h[:56])
	if sum.Sum64() != binary.NativeEndian.Uint64(h[56:]) || h.pageSize() < pageHeadSize+int64(len(h)) {
		return nil, errors.New("its header fails its checksum")
	}
	return &h, nil
}

// checkHeaders insists on both headers. If one is broken, bbolt silently uses the other, which may lose the last
// acknowledged write. A header lies within one sector, so a crash cannot tear it.
func checkHeaders(file *os.File) (newest *header, err error) {
	if newest, err = readHeader(file, 0); err != nil {
		return nil, err
	}
	second, err := readHeader(file, newest.pageSize())
	if err != nil {
		return nil, err
	}
	if second.transaction() > newest.transaction() {
		newest = second
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if uint64(info.Size()/newest.pageSize()) < newest.pages() {
		return nil, fmt.Errorf("it was cut to %d of %d bytes", info.Size(), newest.pages()*uint64(newest.pageSize()))
	}
	return newest, nil
}

// revertHeader undoes the transaction after the given one, whose pages that one has left alone.
func revertHeader(path string, transaction, pageSize int64) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	kept, err := readHeader(file, transaction%2*pageSize)
	if err != nil {
		return damaged(path, err)
	}
	if kept.transaction() != uint64(transaction) {
		return damaged(path, "another program has written to it")
	}
	if _, err := file.WriteAt(kept[:], (transaction+1)%2*pageSize+pageHeadSize); err != nil {
		return err
	}
	return file.Sync()
}
