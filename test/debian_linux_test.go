package test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"github.com/rogpeppe/go-internal/testscript"
)

// boot-debian starts systemd in a bare Debian, which shares only the script's network. Its files are in $ROOT, and the
// program `inside` runs a command there.
func bootDebian(ts *testscript.TestScript, _ bool, _ []string) {
	bundle, runc := ts.MkAbs("debian"), ts.Getenv("RUNC")
	root := filepath.Join(bundle, "root")
	ts.Setenv("ROOT", root)
	ts.Check(os.MkdirAll(root, 0o755))
	ts.Check(ts.Exec("tar", "-xf", ts.Getenv("SOURCE")+"/bin/debian.tar", "-C", root))
	// These units would set up the kernel and its devices, which are the host's.
	ts.Check(ts.Exec("sh", "-c", `rm -r "$ROOT"/usr/lib/systemd/system/*.wants "$ROOT"/etc/systemd/system/*.wants`))

	config, err := json.Marshal(systemContainer(root))
	ts.Check(err)
	ts.Check(os.WriteFile(filepath.Join(bundle, "config.json"), config, 0o600))
	// A pipe would stay open for as long as the container runs.
	console, err := os.Create(filepath.Join(bundle, "console"))
	ts.Check(err)
	defer console.Close()
	boot := exec.Command(runc, "run", "--detach", "--bundle", bundle, "debian")
	boot.Stdout, boot.Stderr = console, console
	if err := boot.Run(); err != nil {
		ts.Fatalf("%v\n%s", err, ts.ReadFile(console.Name()))
	}
	ts.Defer(func() { _ = exec.Command(runc, "delete", "--force", "debian").Run() }) // The namespaces end it anyway.
	ts.Check(os.WriteFile(ts.MkAbs("tools/inside"), fmt.Appendf(nil, "#!/bin/sh\nexec '%s' exec debian \"$@\"\n", runc), 0o755))
	await(ts, false, []string{"^running$", "inside", "systemctl", "is-system-running"})
}

// systemContainer may run containers of its own, but not change the kernel's settings.
func systemContainer(root string) specs.Spec {
	var granted []string
	for name := range strings.FieldsSeq(`AUDIT_WRITE CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL MKNOD NET_ADMIN
		NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_ADMIN SYS_CHROOT SYS_PTRACE`) {
		granted = append(granted, "CAP_"+name)
	}
	return specs.Spec{
		Version: "1.0.2", Hostname: "debian", Root: &specs.Root{Path: root},
		Process: &specs.Process{
			Args: []string{"/lib/systemd/systemd"}, Cwd: "/", Env: []string{"container=runc", "PATH=/usr/sbin:/usr/bin:/sbin:/bin"},
			Capabilities: &specs.LinuxCapabilities{Bounding: granted, Effective: granted, Permitted: granted},
		},
		Mounts: []specs.Mount{
			{Destination: "/proc", Type: "proc", Source: "proc"},
			{Destination: "/dev", Type: "tmpfs", Source: "tmpfs", Options: []string{"mode=755"}},
			{Destination: "/dev/pts", Type: "devpts", Source: "devpts", Options: []string{"newinstance", "ptmxmode=0666"}},
			{Destination: "/run", Type: "tmpfs", Source: "tmpfs", Options: []string{"mode=755"}},
			{Destination: "/sys", Type: "sysfs", Source: "sysfs", Options: []string{"ro"}},
			{Destination: "/sys/fs/cgroup", Type: "cgroup", Source: "cgroup"},
		},
		Linux: &specs.Linux{
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace}, {Type: specs.MountNamespace}, {Type: specs.IPCNamespace},
				{Type: specs.UTSNamespace}, {Type: specs.CgroupNamespace},
			},
			ReadonlyPaths: []string{"/proc/sys/fs", "/proc/sys/kernel", "/proc/sys/vm"},
		},
	}
}
