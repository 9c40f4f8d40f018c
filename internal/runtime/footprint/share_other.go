//go:build !linux

package footprint

import "errors"

// Share makes a node's folder a shared mount, which only Linux has.
func Share(string) error { return errors.ErrUnsupported }
