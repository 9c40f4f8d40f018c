package bolt

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"os"
	"runtime/debug"
)

func damaged(path string, cause any) error {
	return fmt.Errorf("the data file %s is damaged (%v) and was left as it is: put a backup in its place, run `pinnace snapshot restore`, or move it away to start with an empty cluster", path, cause)
}

// guard reports as damage the panics and memory faults with which bbolt meets a broken page.
func guard(path string, read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(path, cause)
		}
	}()
	return read()
}

// The layout of bbolt's two header pages.
const (
	headerStart    = 16
	headerPageSize = 8
	headerPages    = 40
	headerChecksum = 56
	headerSize     = 64
)

// checkHeaders insists on both headers. If one is broken, bbolt silently uses the other, which may lose the last
// acknowledged write. A header lies within one sector, so a crash cannot tear it.
func checkHeaders(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var pageSize int64
	for page := range int64(2) {
		header := make([]byte, headerSize)
		if _, err := file.ReadAt(header, page*pageSize+headerStart); err != nil {
			return damaged(path, fmt.Sprintf("its header cannot be read: %v", err))
		}
		sum := fnv.New64a()
		sum.Write(header[:headerChecksum])
		if sum.Sum64() != binary.NativeEndian.Uint64(header[headerChecksum:]) {
			return damaged(path, "its header fails its checksum")
		}
		pageSize = int64(binary.NativeEndian.Uint32(header[headerPageSize:]))
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if needed := pageSize * int64(binary.NativeEndian.Uint64(header[headerPages:])); info.Size() < needed {
			return damaged(path, fmt.Sprintf("it was cut to %d of %d bytes", info.Size(), needed))
		}
	}
	return nil
}
