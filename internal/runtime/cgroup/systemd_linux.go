package cgroup

import (
	"context"
	"fmt"
	"os"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const userScopePrefix = "pinnace-rootless-"

func hasSystemd() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// enterScope moves the process into a scope of the machine's systemd.
func enterScope(unit string) (Group, error) {
	// The scope is still there if an earlier process left pods running.
	existing := Group{Unified: true, Dirs: map[string]string{"": mountPoint}, Path: "/"}.Child("system.slice").Child(unit)
	if existing.Child(leafName).Enter() != nil {
		if err := startScope(systemd.NewSystemdConnectionContext, unit, systemd.PropSlice("system.slice")); err != nil {
			return Group{}, err
		}
	}
	return Current()
}

// EnterUserScope moves an ordinary user's process into a cgroup that it may divide, if the user's systemd can make
// one. It must come before the process changes its user namespace, after which systemd no longer knows it. Whether it
// has worked shows in Home.
func EnterUserScope() {
	const unifiedMark = mountPoint + "/cgroup.controllers"
	if _, err := os.Stat(unifiedMark); err != nil || !hasSystemd() || os.Getenv("XDG_RUNTIME_DIR") == "" {
		return
	}
	if g, err := Current(); err != nil || !delegated(g) {
		// Each start has a scope of its own, since a user may not move a process from a login session into an old one.
		_ = startScope(systemd.NewUserConnectionContext, fmt.Sprintf("%s%d.scope", userScopePrefix, os.Getpid()))
	}
}

// startScope moves the process into a delegated transient scope, which systemd removes when its last process ends.
func startScope(connect func(context.Context) (*systemd.Conn, error), unit string, properties ...systemd.Property) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	conn, err := connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	result := make(chan string, 1)
	_, err = conn.StartTransientUnitContext(ctx, unit, "replace", append(properties,
		systemd.PropDescription("Pinnace node"),
		systemd.PropPids(uint32(os.Getpid())),
		systemd.Property{Name: "Delegate", Value: dbus.MakeVariant(true)},
		systemd.Property{Name: "TasksMax", Value: dbus.MakeVariant(^uint64(0))},
		systemd.Property{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	), result)
	if err != nil {
		return err
	}
	select {
	case outcome := <-result:
		if outcome != "done" {
			return fmt.Errorf("starting %s: %s", unit, outcome)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
