//go:build !linux

package rootless

import (
	"errors"
	"net"
)

// Needed is false, as only Linux runs containers.
func Needed() bool { return false }

// Enter fails.
func Enter(string, net.Listener) error { return errors.ErrUnsupported }

// Visit fails.
func Visit(string) error { return errors.ErrUnsupported }

// Arrive returns nil.
func Arrive() (*Arrival, error) { return nil, nil }

// Release has nothing to do.
func Release(string) error { return nil }
