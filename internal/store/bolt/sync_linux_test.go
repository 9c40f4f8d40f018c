package bolt

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// withFailingSyncs calls work on a thread whose syncs the kernel hands to this test. Those from first to last,
// counted from 1, fail with EIO.
func withFailingSyncs(t *testing.T, first, last int, work func()) {
	listeners, done := make(chan int), make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good, so that the filter ends with the thread
		listener := trapSyncs()
		if listeners <- listener; listener >= 0 {
			work()
		}
	}()
	listener := <-listeners
	if listener < 0 && os.Getenv("CI") == "" {
		t.Skip("this test needs seccomp's user notifications")
	} else if listener < 0 {
		t.Fatal("this test needs seccomp's user notifications")
	}
	defer unix.Close(listener)
	for number := 1; ; {
		select {
		case <-done:
			return
		default:
		}
		if answerSync(listener, first <= number && number <= last) {
			number++
		}
	}
}

func trapSyncs() (listener int) {
	const ifEqual, give = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the call's number
		{Code: ifEqual, K: unix.SYS_FSYNC, Jt: 2},
		{Code: ifEqual, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: give, K: unix.SECCOMP_RET_ALLOW},
		{Code: give, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != nil {
		return -1
	}
	// With the second flag, no signal can make a call start again once it is counted.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	fd, _, _ := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	return int(fd)
}

// answerSync reports whether a sync was waiting.
func answerSync(listener int, fail bool) bool {
	waiting := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
	if _, err := unix.Poll(waiting, 5); err != nil || waiting[0].Revents&unix.POLLIN == 0 {
		return false
	}
	var call [10]uint64
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno != 0 {
		return false
	}
	answer := struct {
		id, value    uint64
		errno, flags int32
	}{id: call[0], flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if fail {
		answer.errno, answer.flags = -int32(unix.EIO), 0
	}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
	return errno == 0
}

// A commit syncs twice: its pages, and then its header.
func TestAFailedSyncLosesNothingAndStoresNothing(t *testing.T) {
	for first := 1; first <= 6; first++ {
		for _, failures := range []int{1, 3} {
			t.Run(fmt.Sprintf("%d from sync %d", failures, first), func(t *testing.T) {
				m := newModel(t)
				check(t, m.put([]byte("old"), "changed", "deleted"))
				var refusals []error
				withFailingSyncs(t, first, first+failures-1, func() {
					for _, write := range []struct {
						name string
						data []byte
					}{{"made", []byte("new")}, {"changed", []byte("new")}, {"deleted", nil}} {
						if err := m.put(write.data, write.name); err != nil {
							refusals = append(refusals, err)
						}
					}
				})
				if len(refusals) == 0 || !strings.Contains(refusals[0].Error(), "input/output error): check the disk") {
					t.Errorf("the writes failed with %v", refusals)
				}
				check(t, m.put([]byte("later"), "changed"))
				m.checkSurvivesARestart(t)
			})
		}
	}
}
