package rootless

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
)

// luggageVariable carries a luggage, as JSON.
const luggageVariable = "PINNACE_ROOTLESS"

// luggage is what a process takes with it into the namespaces.
type luggage struct {
	WorkDir string
	// Listener is an open file's number, or 0. Spent are those that were needed only on the way.
	Listener int
	Spent    []int
	NodeDir  string
	Gateway  bool
	Notes    []string
}

// Needed reports whether the process must go into the namespaces before it can handle containers or their files.
func Needed() bool { return os.Geteuid() != 0 }

// Enter runs the program again, as the same process, in the node's namespaces. It makes them if need be, and returns
// only with the reason why it cannot. The caller holds the folder's lock, which is lost on the way.
func Enter(nodeDir string, listener net.Listener) error {
	if err := os.MkdirAll(nodeDir, 0o700); err != nil {
		return err
	}
	socket, err := listener.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer socket.Close()
	cgroup.EnterUserScope()
	node := readRecord(nodeDir)
	made := !node.Keeper.alive()
	if made {
		if node, err = rebuild(nodeDir); err != nil {
			return err
		}
	}
	bags := luggage{NodeDir: nodeDir, Listener: int(socket.Fd())}
	if node.SingleID != "" {
		bags.Notes = append(bags.Notes, "containers can run only as root, which is you: "+node.SingleID)
	}
	if !node.Gateway.alive() {
		if node.Gateway, err = startGateway(nodeDir, node.Keeper); err != nil {
			bags.Notes = append(bags.Notes, fmt.Sprintf("pods, image pulls and webhooks reach no other machine: %v", err))
		}
	}
	bags.Gateway = err == nil
	if err = monitor.WriteRecord(recordFile(nodeDir), node); err == nil {
		err = travel(node.Keeper, bags, false)
	}
	if made {
		err = errors.Join(err, node.end())
	}
	return err
}

// Visit is Enter for a command that does not serve. Unless the node's namespaces exist, it goes into ones like them,
// which end with the process.
func Visit(nodeDir string) error {
	if running := readRecord(nodeDir).Keeper; running.alive() {
		return travel(running, luggage{}, false)
	}
	passing, err := startKeeper(nodeDir)
	if err != nil {
		return err
	}
	return errors.Join(travel(passing.Keeper, luggage{}, true), passing.end())
}

// travel goes by way of nsenter, because only a process with one thread may join a user namespace.
func travel(keeper process, bags luggage, dismissKeeper bool) error {
	nsenter, err := exec.LookPath("nsenter")
	if err != nil {
		return errors.New("containers without root need the program nsenter: install util-linux, or run Pinnace with sudo")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := []string{nsenter, "--preserve-credentials"}
	for flag, kind := range map[string]string{"-U": "user", "-m": "mnt", "-n": "net"} {
		fd, err := unix.Open(keeper.file("ns/"+kind), unix.O_RDONLY, 0)
		if err != nil {
			return fmt.Errorf("open the node's %s namespace: %w", kind, err)
		}
		defer unix.Close(fd)
		args, bags.Spent = append(args, fmt.Sprintf("%s/proc/self/fd/%d", flag, fd)), append(bags.Spent, fd)
	}
	if dismissKeeper {
		if err := keeper.kill(); err != nil {
			return err
		}
	}
	if bags.Listener != 0 {
		if _, err := unix.FcntlInt(uintptr(bags.Listener), unix.F_SETFD, 0); err != nil {
			return os.NewSyscallError("fcntl", err)
		}
	}
	bags.WorkDir, _ = os.Getwd() // One that is gone is not needed.
	packed, err := json.Marshal(bags)
	if err != nil {
		return err
	}
	env := append(os.Environ(), luggageVariable+"="+string(packed))
	return os.NewSyscallError("run nsenter", syscall.Exec(nsenter, slices.Concat(args, []string{"--", self}, os.Args[1:]), env))
}

// Arrive completes Enter or Visit, and must come before any use of a relative path. It returns nil in a process that
// has made no such journey.
func Arrive() (*Arrival, error) {
	packed := os.Getenv(luggageVariable)
	if packed == "" {
		return nil, nil
	}
	var bags luggage
	if err := errors.Join(json.Unmarshal([]byte(packed), &bags), os.Unsetenv(luggageVariable)); err != nil {
		return nil, fmt.Errorf("%s is for Pinnace's own use: unset it: %w", luggageVariable, err)
	}
	for _, fd := range bags.Spent {
		unix.Close(fd)
	}
	_ = os.Chdir(bags.WorkDir) // If the user may not enter it, no relative path worked before.
	arrival := &Arrival{Notes: bags.Notes}
	if bags.Listener == 0 {
		return arrival, nil
	}
	if err := relayLoopback(); err != nil {
		arrival.Notes = append(arrival.Notes, fmt.Sprintf("webhooks and registries on the host's 127.0.0.1 cannot be reached: %v; load the kernel module nft_nat", err))
	}
	if bags.Gateway {
		if err := redirectResolver(bags.NodeDir); err != nil {
			arrival.Notes = append(arrival.Notes, fmt.Sprintf("names outside the cluster do not resolve: %v", err))
		}
	}
	unix.CloseOnExec(bags.Listener)
	arrival.Socket = os.NewFile(uintptr(bags.Listener), "listener")
	return arrival, nil
}
