package host

import "golang.org/x/sys/unix"

// diskSpace returns the bytes of the file system that holds dir, or zeros if it cannot be asked.
func diskSpace(dir string) (size, free int64) {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return 0, 0
	}
	return int64(stat.Blocks * uint64(stat.Bsize)), int64(stat.Bavail * uint64(stat.Bsize))
}
