package rootless

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/rootless/keeper"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
)

// A record names the processes that outlive the server on a rootless node.
type record struct {
	Keeper, Gateway process
	// SingleID, if set, says why the node has no user but root.
	SingleID string
}

func recordFile(nodeDir string) string { return filepath.Join(nodeDir, "rootless.json") }

func readRecord(nodeDir string) (r record) {
	_ = monitor.ReadRecord(recordFile(nodeDir), &r) // Only a power cut damages it, and that ends the processes too.
	return r
}

func (r record) end() error { return errors.Join(r.Gateway.kill(), r.Keeper.kill()) }

// Release lets the node's namespaces end, unless pods run in them. The caller holds the folder's lock.
func Release(nodeDir string) error {
	node := readRecord(nodeDir)
	if node.Keeper.PID == 0 {
		return nil
	}
	if !node.Keeper.alive() {
		if err := endOrphans(nodeDir); err != nil {
			return err
		}
	} else if len(monitor.Find(nodeDir)) > 0 {
		return nil
	}
	if err := node.end(); err != nil {
		return err
	}
	return os.Remove(recordFile(nodeDir))
}

// rebuild replaces a keeper that is gone, or never was.
func rebuild(nodeDir string) (record, error) {
	if err := Release(nodeDir); err != nil {
		return record{}, err
	}
	return startKeeper(nodeDir)
}

// endOrphans kills the pods of a keeper that has died, whose network and mounts no later server could reach.
func endOrphans(nodeDir string) (failure error) {
	own, _ := os.Readlink("/proc/self/ns/user")
	lost := map[string]bool{}
	for _, pid := range monitor.Find(nodeDir) {
		if namespace, err := os.Readlink(process{PID: pid}.file("ns/user")); err == nil && namespace != own {
			lost[namespace] = true
		}
	}
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		pid, _ := strconv.Atoi(filepath.Base(folder))
		member := identify(pid)
		if namespace, _ := os.Readlink(member.file("ns/user")); lost[namespace] {
			failure = errors.Join(failure, member.kill())
		}
	}
	return failure
}

func startKeeper(nodeDir string) (record, error) {
	child := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{keeper.Name, nodeDir}, Dir: "/", Env: []string{"GOMAXPROCS=2", "GOGC=25"},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS, AmbientCaps: keeper.Capabilities()},
	}
	output, err := child.StdoutPipe()
	if err != nil {
		return record{}, err
	}
	defer output.Close()
	if err := child.Start(); err != nil {
		return record{}, refusal(err)
	}
	node := record{Keeper: identify(child.Process.Pid)}
	if said, _ := io.ReadAll(output); string(said) != keeper.Ready {
		err = errors.New(cmp.Or(string(said), "their first process died"))
	} else if rangesErr := mapRanges(node.Keeper); rangesErr != nil {
		node.SingleID, err = rangesErr.Error(), mapSingleID(node.Keeper)
	}
	if err != nil {
		return record{}, errors.Join(refusal(err), node.end())
	}
	return node, nil
}

// refusal finds out which of the usual switches keeps the user from having namespaces.
func refusal(cause error) error {
	cure := "allow them in the seccomp or AppArmor profile that Pinnace runs under"
	for _, guard := range []struct{ sysctl, closed, open string }{
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "0"},
		{"kernel.unprivileged_userns_clone", "0", "1"},
		{"user.max_net_namespaces", "0", "15000"},
		{"user.max_user_namespaces", "0", "15000"},
	} {
		if value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(guard.sysctl, ".", "/")); strings.TrimSpace(string(value)) == guard.closed {
			cure = fmt.Sprintf("run `sudo sysctl %s=%s`", guard.sysctl, guard.open)
		}
	}
	return fmt.Errorf("containers without root need user namespaces, which this machine refuses (%w): %s, or run Pinnace with sudo", cause, cure)
}
