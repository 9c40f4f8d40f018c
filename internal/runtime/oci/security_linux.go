package oci

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

// capabilityNames is in the kernel's order.
var capabilityNames = [...]string{
	"CHOWN", "DAC_OVERRIDE", "DAC_READ_SEARCH", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "SETPCAP",
	"LINUX_IMMUTABLE", "NET_BIND_SERVICE", "NET_BROADCAST", "NET_ADMIN", "NET_RAW", "IPC_LOCK", "IPC_OWNER",
	"SYS_MODULE", "SYS_RAWIO", "SYS_CHROOT", "SYS_PTRACE", "SYS_PACCT", "SYS_ADMIN", "SYS_BOOT", "SYS_NICE",
	"SYS_RESOURCE", "SYS_TIME", "SYS_TTY_CONFIG", "MKNOD", "LEASE", "AUDIT_WRITE", "AUDIT_CONTROL", "SETFCAP",
	"MAC_OVERRIDE", "MAC_ADMIN", "SYSLOG", "WAKE_ALARM", "BLOCK_SUSPEND", "AUDIT_READ", "PERFMON", "BPF",
	"CHECKPOINT_RESTORE",
}

// capabilities has a bit for each of capabilityNames.
type capabilities uint64

const defaultCapabilities capabilities = 1<<unix.CAP_AUDIT_WRITE | 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE |
	1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID | 1<<unix.CAP_KILL | 1<<unix.CAP_MKNOD | 1<<unix.CAP_NET_BIND_SERVICE |
	1<<unix.CAP_NET_RAW | 1<<unix.CAP_SETFCAP | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETPCAP | 1<<unix.CAP_SETUID |
	1<<unix.CAP_SYS_CHROOT

// capabilityNamed is empty for an unknown name.
func capabilityNamed(name string) capabilities {
	if i := slices.Index(capabilityNames[:], strings.TrimPrefix(strings.ToUpper(name), "CAP_")); i >= 0 {
		return 1 << i
	}
	return 0
}

func (c capabilities) has(name string) bool { return c&capabilityNamed(name) != 0 }

func (c capabilities) names() (names []string) {
	for i, name := range capabilityNames {
		if c&(1<<i) != 0 {
			names = append(names, "CAP_"+name)
		}
	}
	return names
}

func ownCapabilities() capabilities {
	var sets [2]unix.CapUserData
	_ = unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) // On failure there are none.
	return capabilities(sets[1].Effective)<<32 | capabilities(sets[0].Effective)
}

// grantable are Pinnace's own capabilities, except that a new user namespace begins with all.
func (s *sandbox) grantable() capabilities {
	if s.record.Users.Count > 0 {
		return 1<<len(capabilityNames) - 1
	}
	return ownCapabilities()
}

// chooseCapabilities applies ALL before single names, and additions before drops. ALL and the default set mean as much
// as is available, but a capability that is asked for by name must be.
func chooseCapabilities(security runtime.Security, available capabilities) (capabilities, error) {
	if security.Privileged {
		return available, nil
	}
	isAll := func(name string) bool { return strings.EqualFold(name, "ALL") }
	chosen := defaultCapabilities
	if slices.ContainsFunc(security.DropCapabilities, isAll) {
		chosen = 0
	} else if slices.ContainsFunc(security.AddCapabilities, isAll) {
		chosen = available
	}
	for _, name := range slices.Concat(security.AddCapabilities, security.DropCapabilities) {
		if !isAll(name) && capabilityNamed(name) == 0 {
			return 0, fmt.Errorf("capability %s is unknown: use a name from capabilities(7), or ALL", name)
		}
	}
	for _, name := range security.AddCapabilities {
		if chosen |= capabilityNamed(name); !isAll(name) && !available.has(name) {
			return 0, fmt.Errorf("capability %s cannot be granted, as Pinnace itself lacks it: remove it from the pod, or give it to the container or service that runs Pinnace", name)
		}
	}
	for _, name := range security.DropCapabilities {
		chosen &^= capabilityNamed(name)
	}
	return chosen & available, nil
}

// confine applies all of a security context but its user.
func confine(spec *specs.Spec, security runtime.Security, available capabilities) error {
	chosen, err := chooseCapabilities(security, available)
	if err = errors.Join(err, applyAppArmor(spec, security)); err != nil {
		return err
	}
	names := chosen.names()
	spec.Process.Capabilities = &specs.LinuxCapabilities{Bounding: names, Effective: names, Permitted: names}
	spec.Process.NoNewPrivileges = security.NoNewPrivileges
	spec.Linux.Resources = deviceAccess(security.Privileged)
	if security.Privileged {
		spec.Linux.Devices = hostDevices()
		return nil
	}
	if !security.UnmaskedProc {
		spec.Linux.MaskedPaths, spec.Linux.ReadonlyPaths = runtime.MaskedPaths(), runtime.ReadOnlyPaths()
	}
	switch {
	case security.Seccomp.RuntimeDefault:
		spec.Linux.Seccomp, err = seccomp.GetDefaultProfile(spec)
	case security.Seccomp.ProfilePath != "":
		spec.Linux.Seccomp, err = readSeccompProfile(security.Seccomp.ProfilePath)
	}
	return err
}

func readSeccompProfile(file string) (*specs.LinuxSeccomp, error) {
	var profile specs.LinuxSeccomp
	content, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(content, &profile)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot load seccomp profile %q: %w", file, err)
	}
	if profile.DefaultAction == "" { // Runc would take it for no filter at all.
		return nil, fmt.Errorf("cannot load seccomp profile %q: it has no defaultAction", file)
	}
	return &profile, nil
}

// deviceAccess allows all devices, or none but the harmless ones that runc always adds.
func deviceAccess(all bool) *specs.LinuxResources {
	return &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: all, Access: "rwm"}}}
}

func hostDevices() (devices []specs.LinuxDevice) {
	_ = filepath.WalkDir("/dev", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "/dev/console" || path == "/dev/ptmx" {
			return nil
		}
		if entry.IsDir() && (path == "/dev/pts" || path == "/dev/shm" || path == "/dev/mqueue") {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && info.Mode()&fs.ModeDevice != 0 {
			stat, mode, kind := info.Sys().(*syscall.Stat_t), info.Mode().Perm(), "b"
			if info.Mode()&fs.ModeCharDevice != 0 {
				kind = "c"
			}
			devices = append(devices, specs.LinuxDevice{
				Path: path, Type: kind, Major: int64(unix.Major(stat.Rdev)), Minor: int64(unix.Minor(stat.Rdev)),
				FileMode: &mode, UID: &stat.Uid, GID: &stat.Gid,
			})
		}
		return nil
	})
	return devices
}
