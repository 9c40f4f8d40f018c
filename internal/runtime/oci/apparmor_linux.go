package oci

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const (
	defaultProfileName = "pinnace-default"
	// defaultProfile leaves most to the container's other limits. It keeps even a container with CAP_SYS_ADMIN from
	// mounting, from changing the kernel's settings, and from reaching processes that are not confined like it.
	defaultProfile = `profile ` + defaultProfileName + ` flags=(attach_disconnected,mediate_deleted) {
  file,
  network,
  capability,
  umount,
  signal (receive),
  signal (send) peer=` + defaultProfileName + `,
  ptrace (readby, tracedby),
  ptrace (read, trace) peer=` + defaultProfileName + `,

  deny mount,
  deny /proc/{kcore,sysrq-trigger} rw,
  deny /proc/sys/{debug,dev,fs,user,vm}/** w,
  deny /proc/sys/kernel/{core_pattern,modprobe,hotplug,panic*,sysrq,uevent_helper} w,
  deny /sys/{block,bus,class,devices,kernel,module,power}/** w,
  deny /sys/{firmware,kernel/security}/** rw,
}
`
)

// applyAppArmor fails unless the kernel has the profile. A privileged container is spared the default one.
func applyAppArmor(spec *specs.Spec, security runtime.Security) error {
	name := security.AppArmor.Profile
	if security.AppArmor.RuntimeDefault && !security.Privileged {
		name = defaultProfileName
	}
	if spec.Process.ApparmorProfile = name; name == "" {
		return nil
	}
	if !runtime.HasAppArmor() {
		return fmt.Errorf("Cannot enforce AppArmor: %s", runtime.NoAppArmor)
	}
	// Where the list cannot be read, as without root, runc is left to find out.
	loaded, err := os.ReadFile("/sys/kernel/security/apparmor/profiles")
	switch {
	case strings.Contains("\n"+string(loaded), "\n"+name+" ("):
		return nil
	case name == defaultProfileName:
		return loadDefaultProfile()
	case err == nil:
		return fmt.Errorf("apparmor profile not found %s: load it on the node with apparmor_parser", name)
	}
	return nil
}

func loadDefaultProfile() error {
	parser := exec.Command("apparmor_parser", "--replace", "--skip-cache")
	parser.Stdin = strings.NewReader(defaultProfile)
	if output, err := parser.CombinedOutput(); err != nil {
		return fmt.Errorf("load the default AppArmor profile, which needs root and the package apparmor: %w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}
