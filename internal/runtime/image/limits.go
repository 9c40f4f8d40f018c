package image

import (
	"archive/tar"
	"fmt"
	"io"
	"syscall"

	"github.com/pinnace-k8s/pinnace/internal/runtime/disk"
)

// A few compressed bytes can stand for any amount, so all that is kept in memory or read in vain has a limit.
const (
	// maxDocumentBytes bounds a manifest or a configuration, and maxListingBytes all those that an archive's listing uses.
	maxDocumentBytes = 16 << 20
	maxListingBytes  = 128 << 20
	// maxIndirections bounds chains of links and of indexes.
	maxIndirections = 8
	maxImages       = 1000
	// maxLayers is all that overlayfs can stack.
	maxLayers = 500
	// maxMembers bounds the entries of an archive, but not those of a layer, which take room on the disk.
	maxMembers = 50000
	// maxPathBytes is Linux's.
	maxPathBytes    = 4096
	maxPaddingBytes = 16 << 20
	// maxZstdWindow is the most that the zstd program accepts unasked.
	maxZstdWindow = 128 << 20
	// largeFileBytes is the size from which it pays to ask for the free space first.
	largeFileBytes = 1 << 20
)

// checkEntry refuses an entry before any of it is read. One that cannot fit would first fill the disk, which the
// cluster's objects share.
func checkEntry(header *tar.Header, dir string) error {
	if len(header.Name) > maxPathBytes || len(header.Linkname) > maxPathBytes {
		return fmt.Errorf("entry %.100q: refused, as its path is longer than %d bytes", header.Name, maxPathBytes)
	}
	if header.Size < largeFileBytes {
		return nil
	}
	if space, err := disk.SpaceOf(dir); err == nil && space.CapacityBytes > 0 && uint64(header.Size) > space.CapacityBytes-space.UsedBytes {
		return fmt.Errorf("entry %q needs %d bytes: %w", header.Name, header.Size, syscall.ENOSPC)
	}
	return nil
}

// readPadding reads what follows an archive's last entry, since checksums cover it.
func readPadding(r io.Reader) error {
	n, err := io.Copy(io.Discard, io.LimitReader(r, maxPaddingBytes+1))
	if n > maxPaddingBytes {
		return fmt.Errorf("more than %d MiB follow its last entry: make it again", maxPaddingBytes>>20)
	}
	return err
}
