//go:build !linux

package image

import (
	"errors"
	"io"
)

func canUnpack() error {
	return errors.New("images can be unpacked only on Linux: run Pinnace in a Linux virtual machine")
}

func unpack(io.Reader, string, []string) error { return canUnpack() }

func isOpaque(string) bool { return false }
