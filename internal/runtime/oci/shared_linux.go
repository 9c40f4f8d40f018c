package oci

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
)

const (
	shmDir = "shm"
	// pauseID names the folder, the cgroup and the container of a shared PID namespace's process 1.
	pauseID = "pause"
)

// sharedEtcFiles are in the sandbox's folder, and in every container's /etc.
var sharedEtcFiles = []string{"hostname", "hosts", "resolv.conf"}

// namespaceFlags says which namespaces the monitor holds for the pod.
func (r *sandboxRecord) namespaceFlags() (flags uintptr) {
	if !r.HostNetwork {
		flags |= unix.CLONE_NEWNET | unix.CLONE_NEWUTS
	}
	if !r.HostIPC {
		flags |= unix.CLONE_NEWIPC
	}
	return flags
}

// namespaces joins those of the monitor, and leaves the choice of a PID namespace to the caller.
func (s *sandbox) namespaces() []specs.LinuxNamespace {
	list := []specs.LinuxNamespace{{Type: specs.MountNamespace}}
	if !s.record.HostNetwork {
		list = append(list, namespaceOf(s.monitorPID, specs.NetworkNamespace, "net"), namespaceOf(s.monitorPID, specs.UTSNamespace, "uts"))
	}
	if !s.record.HostIPC {
		list = append(list, namespaceOf(s.monitorPID, specs.IPCNamespace, "ipc"))
	}
	return list
}

func namespaceOf(pid int, kind specs.LinuxNamespaceType, file string) specs.LinuxNamespace {
	return specs.LinuxNamespace{Type: kind, Path: fmt.Sprintf("/proc/%d/ns/%s", pid, file)}
}

// namespaceSetup refuses any sysctl that would change the host.
func namespaceSetup(config runtime.SandboxConfig) (monitor.Setup, error) {
	setup := monitor.Setup{Sysctls: map[string]string{}}
	if !config.HostNetwork {
		setup.Hostname = config.Hostname
		// The pod's ports are its own, so any of its users may take them.
		setup.Sysctls["net/ipv4/ip_unprivileged_port_start"] = "0"
	}
	for name, value := range config.Sysctls {
		path := sysctlPath(name)
		under := func(prefix string) bool { return strings.HasPrefix(path, prefix) }
		network := under("net/") || path == "kernel/domainname"
		ipc := under("kernel/shm") || under("kernel/msg") || under("kernel/sem") || under("fs/mqueue/")
		if path != filepath.Clean(path) || (!network || config.HostNetwork) && (!ipc || config.HostIPC) {
			return setup, fmt.Errorf("sysctl %q is not in a namespace of the pod's own: set it on the host instead", name)
		}
		if config.Users.Count == 0 {
			setup.Sysctls[path] = value
		}
	}
	return setup, nil
}

// sysctlPath reads a name as sysctl(8) does: if its first separator is a dot, dots and slashes change places.
func sysctlPath(name string) string {
	if i := strings.IndexAny(name, "./"); i >= 0 && name[i] == '.' {
		return strings.NewReplacer(".", "/", "/", ".").Replace(name)
	}
	return name
}

func (s *sandbox) writeSharedFiles(dns *runtime.DNSConfig) error {
	if s.record.HostNetwork || s.record.Hostname == "" {
		s.record.Hostname, _ = os.Hostname()
	}
	given := map[string][]byte{"hostname": []byte(s.record.Hostname + "\n")}
	if dns != nil {
		given["resolv.conf"] = resolvConf(dns)
	}
	for _, name := range sharedEtcFiles {
		content, ok := given[name]
		if !ok {
			content, _ = os.ReadFile("/etc/" + name) // What the host lacks is empty.
		}
		file := filepath.Join(s.dir, name)
		if err := cmp.Or(os.WriteFile(file, content, 0o644), os.Chmod(file, 0o644)); err != nil {
			return err
		}
	}
	if s.record.HostIPC {
		return nil
	}
	shm := filepath.Join(s.dir, shmDir)
	if err := os.Mkdir(shm, 0o700); err != nil {
		return err
	}
	return os.NewSyscallError("mount /dev/shm", unix.Mount("shm", shm, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "mode=1777,size=64m"))
}

func resolvConf(dns *runtime.DNSConfig) []byte {
	var content []byte
	if len(dns.Searches) > 0 {
		content = fmt.Appendln(content, "search", strings.Join(dns.Searches, " "))
	}
	for _, server := range dns.Servers {
		content = fmt.Appendln(content, "nameserver", server)
	}
	if len(dns.Options) > 0 {
		content = fmt.Appendln(content, "options", strings.Join(dns.Options, " "))
	}
	return content
}

// startPause runs this program as process 1 of the pod. The pod's containers can see it, so it is confined like them,
// with no capabilities and nothing of the host but what it needs to run.
func (n *node) startPause(ctx context.Context, s *sandbox) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	mounts := []specs.Mount{procMount(), devMount(), bind(self, monitor.PausePath, "ro")}
	if maps, _ := os.ReadFile("/proc/self/maps"); bytes.Contains(maps, []byte(".so")) {
		for _, libraries := range []string{"/lib", "/lib64", "/usr/lib", "/usr/lib64"} {
			if _, err := os.Stat(libraries); !errors.Is(err, fs.ErrNotExist) {
				mounts = append(mounts, bind(libraries, libraries, "ro"))
			}
		}
	}
	bundle := filepath.Join(s.dir, pauseID, monitor.BundleDir)
	if err := os.MkdirAll(filepath.Join(bundle, rootDir), 0o700); err != nil {
		return err
	}
	if err := s.writeSpec(&specs.Spec{
		Root: &specs.Root{Path: rootDir, Readonly: true}, Mounts: mounts,
		Process: &specs.Process{
			Args: []string{monitor.PausePath}, Cwd: "/", Env: []string{"GOMAXPROCS=1"},
			NoNewPrivileges: true, Capabilities: &specs.LinuxCapabilities{},
		},
		Linux: &specs.Linux{
			Namespaces:  append(s.namespaces(), specs.LinuxNamespace{Type: specs.PIDNamespace}),
			CgroupsPath: s.cgroup.Child(pauseID).Path, Resources: deviceAccess(false),
			MaskedPaths: runtime.MaskedPaths(), ReadonlyPaths: runtime.ReadOnlyPaths(),
		},
	}, pauseID, bundle); err != nil {
		return err
	}
	status, err := s.monitor.Start(ctx, monitor.Start{ID: pauseID, Dir: pauseID, Runc: n.runc})
	if err == nil && status.StartError != "" {
		return errors.New(status.StartError)
	}
	s.pausePID = status.PID
	return err
}
