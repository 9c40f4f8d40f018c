package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/podenv"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const (
	hostsPath = "/etc/hosts"

	oomGuaranteed = -997
	oomBestEffort = 1000
)

func (s *site) ContainerConfig(ctx context.Context, facts podenv.Facts, m lifecycle.Member, attempt int, image runtime.Image) (runtime.ContainerConfig, error) {
	if err := s.guard(ctx, facts); err != nil {
		return runtime.ContainerConfig{}, err
	}
	pod := facts.Pod
	services, err := client.Services.On(s.client).List(ctx, pod.Namespace)
	if err != nil {
		return runtime.ContainerConfig{}, err
	}
	vars, err := s.sources(facts).Variables(ctx, m.Container, podenv.ServiceVariables(pod, s.config.API, services))
	if err != nil {
		return runtime.ContainerConfig{}, err
	}
	command, commandErr := podenv.ExpandAll(m.Command, vars.Lookup)
	args, argsErr := podenv.ExpandAll(m.Args, vars.Lookup)
	if err := cmp.Or(commandErr, argsErr); err != nil {
		return runtime.ContainerConfig{}, err
	}
	config := runtime.ContainerConfig{
		Command: command, Args: args, Env: vars.List(),
		WorkingDir: m.WorkingDir, Stdin: m.Stdin, StdinOnce: m.StdinOnce, TTY: m.TTY, OOMScoreAdj: oomScore(pod, m, s.memory),
		Log:                  s.logConfig(s.runFile(m.Name, attempt, ".log")),
		SingleProcessOOMKill: ptr.Deref(s.config.Settings.SingleProcessOOMKill, false),
	}
	if config.Security, err = security(pod, m, image, filepath.Join(s.config.Dir, "seccomp")); err != nil {
		return config, err
	}
	if *s.config.Settings.SeccompDefault && containerSecurity(m).SeccompProfile == nil && podSecurity(pod).SeccompProfile == nil {
		config.Security.Seccomp.RuntimeDefault = true
	}
	if config.Mounts, err = s.volumeMounts(pod, m, vars); err != nil {
		return config, err
	}
	disks, err := s.volumeDevices(pod, m)
	if err != nil {
		return config, err
	}
	config.Devices = append(config.Devices, disks...)
	if err := s.devices.equip(ctx, pod, m, &config); err != nil {
		return config, err
	}
	own, err := s.ownMounts(facts, m, attempt)
	config.Mounts = append(config.Mounts, own...)
	return config, err
}

func (s *site) volumeMounts(pod *corev1.Pod, m lifecycle.Member, vars *podenv.Variables) ([]runtime.Mount, error) {
	var mounts []runtime.Mount
	for slot, asked := range m.VolumeMounts {
		i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == asked.Name })
		if i < 0 {
			return nil, fmt.Errorf("cannot find volume %q to mount into container %q", asked.Name, m.Name)
		}
		subPath, err := subPathOf(asked, vars)
		if err != nil {
			return nil, err
		}
		source, err := s.volumes.Source(pod.Spec.Volumes[i], subPath, path.Join(m.Name, strconv.Itoa(slot)))
		if err != nil {
			return nil, err
		}
		mount := runtime.Mount{
			HostPath: source, ContainerPath: path.Join("/", asked.MountPath),
			ReadOnly: asked.ReadOnly || s.volumes.ReadOnly(pod.Spec.Volumes[i]), RecursiveReadOnly: lifecycle.RecursiveReadOnly(asked),
		}
		switch ptr.Deref(asked.MountPropagation, corev1.MountPropagationNone) {
		case corev1.MountPropagationHostToContainer:
			mount.Propagation = runtime.PropagationHostToContainer
		case corev1.MountPropagationBidirectional:
			mount.Propagation = runtime.PropagationBidirectional
		}
		if mount.Propagation != "" {
			if err := s.allowPropagation(source); err != nil {
				return nil, err
			}
		}
		mounts = append(mounts, mount)
	}
	return mounts, nil
}

func subPathOf(mount corev1.VolumeMount, vars *podenv.Variables) (string, error) {
	if mount.SubPathExpr == "" {
		return mount.SubPath, nil
	}
	var missing error
	expanded, err := podenv.Expand(mount.SubPathExpr, func(name string) (string, bool) {
		value, known := vars.Lookup(name)
		if value == "" {
			missing = fmt.Errorf("missing value for %s", name)
		}
		return value, known
	})
	return expanded, cmp.Or(err, missing)
}

// ownMounts makes the files that every container gets: /etc/hosts, and the one for its termination message.
func (s *site) ownMounts(facts podenv.Facts, m lifecycle.Member, attempt int) ([]runtime.Mount, error) {
	message := s.runFile(m.Name, attempt, ".message")
	if err := os.MkdirAll(filepath.Dir(message), 0o750); err != nil {
		return nil, err
	}
	var mounts []runtime.Mount
	var failures []error
	if m.TerminationMessagePath != "" {
		mounts = append(mounts, runtime.Mount{HostPath: message, ContainerPath: path.Join("/", m.TerminationMessagePath)})
		failures = append(failures, writeIfChanged(message, "", 0o666))
	}
	if !slices.ContainsFunc(m.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.MountPath == hostsPath }) {
		hosts := filepath.Join(s.dir, "hosts")
		nodeFile, _ := os.ReadFile(hostsPath)
		mounts = append(mounts, runtime.Mount{HostPath: hosts, ContainerPath: hostsPath})
		failures = append(failures, writeIfChanged(hosts, podenv.HostsFile(facts.Pod, facts.PodIPs, string(nodeFile), s.config.Settings.ClusterDomain), 0o644))
	}
	return mounts, errors.Join(failures...)
}

// writeIfChanged writes in place, since running containers may have the file mounted. The umask has no say.
func writeIfChanged(path, content string, mode os.FileMode) error {
	if info, err := os.Stat(path); err == nil && info.Size() == int64(len(content)) {
		if old, err := os.ReadFile(path); err == nil && string(old) == content {
			return nil
		}
	}
	if err := os.WriteFile(path, []byte(content), mode); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

// oomScore has the kernel kill first the containers that were promised the least memory. A sidecar goes no sooner
// than the containers that depend on it.
func oomScore(pod *corev1.Pod, m lifecycle.Member, nodeMemory int64) int {
	switch {
	case pod.Status.QOSClass == corev1.PodQOSGuaranteed, pod.Spec.PriorityClassName == "system-node-critical":
		return oomGuaranteed
	case pod.Status.QOSClass == corev1.PodQOSBestEffort:
		return oomBestEffort
	}
	request := m.Resources.Requests.Memory().Value()
	if m.Role == lifecycle.Sidecar {
		least := nodeMemory
		for _, main := range pod.Spec.Containers {
			least = min(least, main.Resources.Requests.Memory().Value())
		}
		request = max(request, least)
	}
	return min(max(1000-int(1000*request/nodeMemory), 1000+oomGuaranteed), oomBestEffort-1)
}
