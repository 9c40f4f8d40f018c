package oci

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/image"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
)

func (n *node) StartContainer(ctx context.Context, sandboxID string, config runtime.ContainerConfig) (runtime.Container, error) {
	s, err := n.sandbox(sandboxID)
	if err != nil {
		return runtime.Container{}, err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	if !s.record.Ready {
		return runtime.Container{}, fmt.Errorf("sandbox %s is not running", sandboxID)
	}
	c := s.newContainer(newID())
	start, err := n.prepareContainer(c, config)
	if err != nil {
		return runtime.Container{}, errors.Join(err, n.discardContainer(c))
	}
	n.mu.Lock()
	n.containers[c.id] = c // Its exit may be reported before its start, but it is not yet listed.
	n.mu.Unlock()
	// A start that was abandoned half way would leave a container that nobody knows of.
	status, err := s.monitor.Start(context.WithoutCancel(ctx), start)
	if err != nil {
		return runtime.Container{}, errors.Join(err, n.discardContainer(c))
	}
	if n.setStatus(c, status) {
		n.releaseOrWarn(c)
	}
	n.mu.Lock()
	s.containers = append(s.containers, c)
	state := c.state()
	n.mu.Unlock()
	if !state.Running {
		n.notify(s, c.id)
	}
	if status.StartError != "" {
		return state, &runtime.StartError{Message: state.Message}
	}
	return state, nil
}

// prepareContainer makes the bundle, the cgroup and the record.
func (n *node) prepareContainer(c *container, config runtime.ContainerConfig) (start monitor.Start, err error) {
	if err := os.MkdirAll(c.bundle(), 0o700); err != nil {
		return start, err
	}
	fullName := image.FullName(config.Image)
	image, layers, err := n.images.Lease(config.Image, c.id)
	if err != nil {
		return start, err
	}
	if err := c.mountRoot(layers); err != nil {
		return start, err
	}
	spec, sharesPIDs, err := n.buildSpec(c, config, image)
	if err != nil {
		return start, err
	}
	if err := cmp.Or(c.sandbox.writeSpec(spec, c.id, c.bundle()), n.createCgroup(c.cgroup, config.Resources)); err != nil {
		return start, err
	}
	if !config.SingleProcessOOMKill {
		if err := c.cgroup.KillTogether(); err != nil {
			return start, err
		}
	}
	start = monitor.Start{
		ID: c.id, Dir: filepath.Join(containersDir, c.id), Runc: n.runc, Stdin: config.Stdin, StdinOnce: config.StdinOnce, TTY: config.TTY,
		RootID: int(c.sandbox.record.Users.First), SharesPIDs: sharesPIDs, OOMFile: c.cgroup.OOMFile(), LogMaxBytes: config.Log.MaxBytes, LogMaxFiles: config.Log.MaxFiles,
	}
	if config.Log.Path != "" {
		if start.LogPath, err = filepath.Abs(config.Log.Path); err != nil {
			return start, err
		}
		if err := os.MkdirAll(filepath.Dir(start.LogPath), 0o700); err != nil {
			return start, err
		}
	}
	c.record.Container = runtime.Container{
		ContainerMeta: config.ContainerMeta, ID: c.id, SandboxID: c.sandbox.id, Image: config.Image, ImageRef: image.Ref(),
		FullImage: fullName, LogPath: config.Log.Path, Resources: config.Resources, CreatedAt: time.Now(),
	}
	if c.record.StopSignal, err = parseSignal(image.Config.StopSignal); err != nil {
		return start, err
	}
	return start, monitor.WriteRecord(filepath.Join(c.dir, containerFile), c.record)
}

func parseSignal(text string) (unix.Signal, error) {
	const firstRealtime, last = 34, 64
	name := "SIG" + strings.TrimPrefix(strings.ToUpper(cmp.Or(text, "TERM")), "SIG")
	number, _ := strconv.Atoi(text)
	for prefix, base := range map[string]int{"SIGRTMIN": firstRealtime, "SIGRTMAX": last} {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			offset, _ := strconv.Atoi(rest)
			number = base + offset
		}
	}
	if signal := cmp.Or(unix.SignalNum(name), unix.Signal(number)); signal > 0 && signal <= last {
		return signal, nil
	}
	return 0, fmt.Errorf("the image's stop signal %q is unknown", text)
}
