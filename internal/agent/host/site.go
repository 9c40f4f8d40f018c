package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/agent"
	"github.com/pinnace-k8s/pinnace/internal/agent/lifecycle"
	"github.com/pinnace-k8s/pinnace/internal/agent/logfile"
	"github.com/pinnace-k8s/pinnace/internal/agent/podenv"
	"github.com/pinnace-k8s/pinnace/internal/agent/volume"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const (
	maxMessage       = 4096
	maxMessageOfLogs = 2048
	maxMessageLines  = 80
)

// site is one pod's folder: its hosts file, its volumes, and containers/NAME/ATTEMPT.log and .message.
type site struct {
	*machine
	uid     types.UID
	dir     string
	volumes *volume.Set
}

func (s *site) runFile(container string, attempt int, extension string) string {
	return filepath.Join(s.dir, "containers", container, strconv.Itoa(attempt)+extension)
}

func (s *site) sources(facts podenv.Facts) podenv.Sources {
	return podenv.Sources{Facts: facts, ConfigMaps: client.ConfigMaps.On(s.client), Secrets: client.Secrets.On(s.client)}
}

func (s *site) Furnish(ctx context.Context, facts podenv.Facts) (time.Time, error) {
	if err := checkOwners(facts.Pod); err != nil {
		return time.Time{}, err
	}
	memory := facts.Allocatable.Memory().Value()
	if limit := agent.PodLimits(facts.Pod).MemoryLimitBytes; limit > 0 {
		memory = min(memory, limit)
	}
	again, err := s.volumes.Sync(ctx, s.sources(facts), memory)
	if s.volumes.UsesBuiltIn() {
		s.storage.disk.add(facts.Pod)
	}
	return again, err
}

func (s *site) Vacate() error {
	s.unguard()
	return s.releaseVolumes()
}

func (s *site) Demolish() error {
	if err := s.Vacate(); err != nil {
		return err
	}
	if !s.storage.drivers.Release(s.uid) {
		return volume.ErrPending
	}
	return volume.RemovePodFolder(s.dir)
}

func (s *site) Images(*corev1.Pod, string) runtime.Images { return s.config.Runtime }

func (s *site) SandboxConfig(ctx context.Context, pod *corev1.Pod) (runtime.SandboxConfig, error) {
	handler, err := s.runtimeHandler(ctx, pod)
	if err != nil {
		return runtime.SandboxConfig{}, err
	}
	resolver, err := s.resolver(pod)
	if err != nil {
		return runtime.SandboxConfig{}, err
	}
	users, err := s.users(pod)
	if err != nil {
		return runtime.SandboxConfig{}, err
	}
	hostname, err := podenv.Hostname(pod, s.config.Settings.ClusterDomain)
	config := runtime.SandboxConfig{
		Handler: handler, Hostname: hostname, DNS: (*runtime.DNSConfig)(&resolver), Sysctls: map[string]string{}, Users: users, QOSClass: string(pod.Status.QOSClass),
		HostPID: pod.Spec.HostPID, HostIPC: pod.Spec.HostIPC, SharePID: ptr.Deref(pod.Spec.ShareProcessNamespace, false),
	}
	for _, sysctl := range podSecurity(pod).Sysctls {
		config.Sysctls[sysctlName(sysctl)] = sysctl.Value
	}
	return config, err
}

func (s *site) runtimeHandler(ctx context.Context, pod *corev1.Pod) (string, error) {
	name := ptr.Deref(pod.Spec.RuntimeClassName, "")
	if name == "" {
		return "", nil
	}
	class, err := client.RuntimeClasses.On(s.client).Get(ctx, "", name)
	if err != nil {
		return "", err
	}
	return class.Handler, nil
}

func (s *site) TerminationMessage(m lifecycle.Member, exited runtime.Container) string {
	var message tail
	if file, err := os.Open(s.runFile(m.Name, exited.Attempt, ".message")); err == nil {
		defer file.Close()
		message.limit = maxMessage
		_, _ = file.Seek(-maxMessage, io.SeekEnd) // fails, and stays at the start, if the file is shorter
		_, _ = io.CopyN(&message, file, maxMessage)
	}
	if len(message.data) == 0 && exited.ExitCode != 0 && m.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
		message.limit = maxMessageOfLogs
		options := &corev1.PodLogOptions{TailLines: ptr.To[int64](maxMessageLines)}
		if err := s.Logs(context.Background(), &message, m.Name, exited.Attempt, options, nil); err != nil {
			return fmt.Sprintf("Error on reading termination message from logs: %v", err)
		}
	}
	return strings.ToValidUTF8(string(message.data), "\uFFFD")
}

// tail keeps the last bytes that are written to it.
type tail struct {
	data  []byte
	limit int
}

func (t *tail) Write(data []byte) (int, error) {
	t.data = append(t.data, data...)
	t.data = t.data[max(len(t.data)-t.limit, 0):]
	return len(data), nil
}

func (s *site) Forget(container string, before int) error {
	dir := filepath.Dir(s.runFile(container, 0, ""))
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		number, _, _ := strings.Cut(entry.Name(), ".")
		if attempt, _ := strconv.Atoi(number); attempt < before {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func (s *site) Logs(ctx context.Context, out io.Writer, container string, attempt int, options *corev1.PodLogOptions, exited <-chan struct{}) error {
	return logfile.Copy(ctx, out, s.runFile(container, attempt, ".log"), options, exited)
}
