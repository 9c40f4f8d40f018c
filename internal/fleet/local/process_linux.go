package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// environment leaves out what is meant for the management cluster's process alone, or would set etcd's flags.
func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"PINNACE_", "NOTIFY_SOCKET=", "WATCHDOG_", "ETCD_"}, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
}

// runPinnace runs a command of this program on a machine's folder, and waits for it.
func runPinnace(ctx context.Context, dir string, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, self, append(args, "--dir="+dir)...)
	command.Env = environment()
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("pinnace %s failed (%w): %s", args[0], err, bytes.TrimSpace(bytes.TrimPrefix(output, []byte("pinnace: "))))
	}
	return nil
}

// findProcess returns the id of a process of this user whose first argument is the given one, or 0.
func findProcess(argument string) int {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline") // the pattern is well formed
	for _, file := range files {
		line, _ := os.ReadFile(file) // the process may have ended
		var owner unix.Stat_t
		if words := strings.Split(string(line), "\x00"); len(words) > 1 && words[1] == argument && unix.Stat(file, &owner) == nil && int(owner.Uid) == os.Geteuid() {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			return pid
		}
	}
	return 0
}

// onExit calls ended once a process has, unless ctx ends first. The process need not be a child.
func (s *site) onExit(ctx context.Context, pid int, ended func()) error {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return fmt.Errorf("cannot follow process %d: %w", pid, err)
	}
	blocking := unix.SetNonblock(fd, true)
	file := os.NewFile(uintptr(fd), "process")
	raw, err := file.SyscallConn()
	if err := errors.Join(blocking, err); err != nil {
		return errors.Join(err, file.Close())
	}
	s.watchers.Go(func() {
		defer file.Close()
		defer context.AfterFunc(ctx, func() { file.Close() })()
		err := raw.Read(func(fd uintptr) bool {
			for {
				if ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); !errors.Is(err, unix.EINTR) {
					return ready > 0
				}
			}
		})
		if err == nil {
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil) // if it is a child
			ended()
		}
	})
	return nil
}
