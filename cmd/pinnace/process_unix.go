//go:build unix

package main

import (
	"os"
	"syscall"
)

// ownSession keeps a detached server clear of its terminal's signals.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

func askToStop(server *os.Process) error { return server.Signal(os.Interrupt) }
