package monitor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A reaper waits for all of the process's children, among them the processes that runc starts and leaves behind.
type reaper struct {
	spawned chan struct{}

	mu    sync.Mutex
	exits map[int]chan int
	// While runc runs, its child may exit before its PID is known. early keeps such exit codes.
	detaching int
	early     map[int]int
	serial    int
}

func newReaper() *reaper {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // Linux has had it since 3.4.
	r := &reaper{spawned: make(chan struct{}, 1), exits: map[int]chan int{}, early: map[int]int{}}
	go r.reap()
	return r
}

func (r *reaper) reap() {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if errors.Is(err, unix.ECHILD) {
			<-r.spawned
		}
		if err != nil {
			continue
		}
		code := status.ExitStatus()
		if status.Signaled() {
			code = 128 + int(status.Signal())
		}
		r.mu.Lock()
		if exit, ok := r.exits[pid]; ok {
			delete(r.exits, pid)
			exit <- code
		} else if r.detaching > 0 {
			r.early[pid] = code
		}
		r.mu.Unlock()
	}
}

// kill signals a child unless it has been reaped, after which its PID could be another's.
func (r *reaper) kill(pid int, signal unix.Signal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, ok := r.exits[pid]; ok {
		_ = unix.Kill(pid, signal)
	}
}

// runc runs a runc command for a container, and turns a failure into runc's own words.
func (r *reaper) runc(c *Start, stdio [3]uintptr, args ...string) error {
	log := r.scratchFile(c)
	defer os.Remove(log)
	bundle := c.bundle()
	// The log's path is relative, because crun reads a colon in it as the end of a scheme.
	args = append([]string{c.Runc, "--root", bundle + "/state", "--log", log[len(bundle)+1:], "--log-format", "json"}, args...)
	exit := make(chan int, 1)
	r.mu.Lock()
	pid, err := syscall.ForkExec(c.Runc, args, &syscall.ProcAttr{
		Dir: bundle, Env: []string{"PATH=" + os.Getenv("PATH")}, Files: stdio[:],
		Sys: &syscall.SysProcAttr{Setsid: true}, // Nothing in a container may share the monitor's process group.
	})
	if err == nil {
		r.exits[pid] = exit
	}
	r.mu.Unlock()
	if err != nil {
		return fmt.Errorf("run %s: %w", c.Runc, err)
	}
	select {
	case r.spawned <- struct{}{}:
	default:
	}
	if code := <-exit; code != 0 {
		return runcError(log, code)
	}
	return nil
}

// errUnlogged is wrapped by failures of which runc's log says nothing.
var errUnlogged = errors.New("the OCI runtime failed")

func runcError(log string, code int) error {
	failure := fmt.Errorf("%w with code %d", errUnlogged, code)
	content, _ := os.ReadFile(log)
	for line := range bytes.Lines(content) {
		var entry struct{ Level, Msg string }
		if json.Unmarshal(line, &entry) == nil && entry.Level == "error" {
			failure = errors.New(entry.Msg)
		}
	}
	return failure
}

// detach runs a runc command that leaves a process behind, and adopts that process.
func (r *reaper) detach(c *Start, stdio [3]uintptr, verb string, args ...string) (pid int, exit chan int, err error) {
	pidFile := r.scratchFile(c)
	defer os.Remove(pidFile)
	for _, fd := range stdio {
		if c.RootID != 0 && fd > uintptr(unix.Stderr) { // A program may open its pipes anew, as /dev/stdout.
			_ = unix.Fchown(int(fd), c.RootID, c.RootID)
		}
	}
	r.mu.Lock()
	r.detaching++
	r.mu.Unlock()
	if err = r.runc(c, stdio, append([]string{verb, "--detach", "--pid-file", pidFile}, args...)...); err == nil {
		var content []byte
		if content, err = os.ReadFile(pidFile); err == nil {
			pid, err = strconv.Atoi(string(bytes.TrimSpace(content)))
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	exit = make(chan int, 1)
	if code, exited := r.early[pid]; exited {
		exit <- code
	} else if err == nil {
		r.exits[pid] = exit
	}
	if r.detaching--; r.detaching == 0 {
		clear(r.early)
	}
	return pid, exit, err
}

func (r *reaper) scratchFile(c *Start) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.serial++
	return c.bundle() + "/runc-" + strconv.Itoa(r.serial)
}

// bundle is an absolute path. The monitor's one argument is the pod's folder.
func (c *Start) bundle() string { return os.Args[1] + "/" + c.Dir + "/" + BundleDir }
