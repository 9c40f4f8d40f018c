//go:build !linux

package volume

import (
	"errors"
	"io/fs"
)

func mountFolder(_, _ string, _ []string) error    { return errors.ErrUnsupported }
func mountDevice(_, _, _ string, _ []string) error { return errors.ErrUnsupported }
func mountBelow(string) (string, error)            { return "", nil }
func groupOf(fs.FileInfo) int                      { return noOwner }

// Mounted reports whether something is known to be mounted at a path.
func Mounted(string) bool { return false }
