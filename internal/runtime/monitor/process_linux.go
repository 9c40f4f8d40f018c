package monitor

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Find returns the monitors of all pods whose folders are in parent, by folder. It works with any protocol version.
func Find(parent string) map[string]int {
	found := map[string]int{}
	for _, pid := range processes() {
		if dir := monitoredDir(pid); strings.HasPrefix(dir, parent+"/") {
			found[dir] = pid
		}
	}
	return found
}

func processes() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

func monitoredDir(pid int) string {
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if args := strings.Split(string(commandLine), "\x00"); len(args) == 3 && args[0] == processName {
		return args[1]
	}
	return ""
}

// Kill ends the monitor and waits for that. It spares a process that has taken over the PID.
func (c Client) Kill(pid int) error {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.EINVAL) {
		return nil
	} else if err != nil {
		return fmt.Errorf("find the pod's monitor: %w", err)
	}
	defer unix.Close(pidfd)
	// A process that is starting or has ended shows no command line, and is known by its folder or its name.
	cwd, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	ended := cwd == "" && string(name) == processName+"\n"
	if monitoredDir(pid) != c.Dir && cwd != c.Dir && !ended {
		return nil
	}
	if err := unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0); err != nil && !errors.Is(err, unix.ESRCH) {
		return fmt.Errorf("kill the pod's monitor: %w", err)
	}
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 1000); n > 0 {
			_ = unix.Waitid(unix.P_PIDFD, pidfd, nil, unix.WEXITED|unix.WNOHANG, nil) // It may be an earlier process's child.
			return nil
		}
	}
	return fmt.Errorf("the pod's monitor, process %d, does not die", pid)
}
