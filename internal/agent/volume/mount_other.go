//go:build !linux

package volume

import "errors"

func mountMemory(string, int, int64) error { return errors.ErrUnsupported }
func pinSubPath(_, _, _ string) error      { return errors.ErrUnsupported }
func unmountBelow(string, ...string) error { return nil }
