package main

import (
	"os"
	"syscall"
)

// ownSession keeps a detached server clear of its console's Ctrl-C.
func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP, HideWindow: true}
}

// askToStop kills, since Windows has no signal for it. No container runs there, and every write is already on disk.
func askToStop(server *os.Process) error { return server.Kill() }
