package rootless

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// killTimeout bounds the wait for a killed process, which can be stuck in the kernel.
const killTimeout = 30 * time.Second

// A process is told from a later one with its PID by when it began. The zero value is none.
type process struct {
	PID   int
	Birth string
}

// identify leaves Birth empty if the process has ended.
func identify(pid int) process {
	const state, startTime = 0, 19 // counted from the field after the name
	p := process{PID: pid}
	stat, _ := os.ReadFile(p.file("stat"))
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > startTime && fields[state] != "Z" {
		p.Birth = strings.TrimSpace(string(boot)) + "/" + fields[startTime]
	}
	return p
}

func (p process) file(name string) string { return fmt.Sprintf("/proc/%d/%s", p.PID, name) }

func (p process) alive() bool { return p.Birth != "" && identify(p.PID) == p }

// kill returns once the process has ended.
func (p process) kill() error {
	pidfd, err := unix.PidfdOpen(p.PID, 0)
	if err == nil {
		defer unix.Close(pidfd)
	}
	if !p.alive() {
		return nil
	}
	if err == nil {
		err = unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0)
	}
	if err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("kill process %d: %w", p.PID, err)
	}
	for deadline := time.Now().Add(killTimeout); time.Now().Before(deadline); {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 1000); n > 0 {
			_ = unix.Waitid(unix.P_PIDFD, pidfd, nil, unix.WEXITED|unix.WNOHANG, nil) // It may be another's child.
			return nil
		}
	}
	return fmt.Errorf("process %d does not die", p.PID)
}
