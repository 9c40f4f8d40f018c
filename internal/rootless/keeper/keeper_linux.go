package keeper

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const (
	// Name is argument 0 of the program when it is to be a keeper. It must start in new user and mount namespaces,
	// with the capabilities in Capabilities. It writes Ready or an error to its standard output, and closes that.
	Name = "pinnace-keeper"
	// Ready says that the node's network namespace is that of the keeper's process.
	Ready = "ready"
)

// Capabilities are those that a keeper needs in its own user namespace.
func Capabilities() []uintptr {
	return []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE}
}

func init() {
	if os.Args[0] != Name {
		return
	}
	runtime.LockOSThread() // From here on, Go clones new threads from another one.
	_ = os.WriteFile("/proc/self/comm", []byte(Name), 0)
	listener, err := furnish()
	if err != nil {
		fmt.Print(err)
		os.Exit(1)
	}
	fmt.Print(Ready)
	_ = unix.Dup3(unix.Stdin, unix.Stdout, 0) // That closes the pipe, and leaves its number taken.
	serve(listener)
}

func furnish() (listener int, err error) {
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return 0, fmt.Errorf("make a network namespace: %w", err)
	}
	// Pods' volumes need shared mounts. The kernel lets nothing propagate back to the host.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""); err != nil {
		return 0, fmt.Errorf("share the mounts: %w", err)
	}
	if listener, err = newSocket(); err != nil {
		return 0, err
	}
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return 0, err
	}
	loopback.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(listener, unix.SIOCSIFFLAGS, loopback); err != nil {
		return 0, fmt.Errorf("raise the loopback link: %w", err)
	}
	if err := unix.Bind(listener, localhost(RelayPort)); err != nil {
		return 0, os.NewSyscallError("bind", err)
	}
	return listener, os.NewSyscallError("listen", unix.Listen(listener, unix.SOMAXCONN))
}
