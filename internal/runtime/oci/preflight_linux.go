package oci

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
	"github.com/pinnace-k8s/pinnace/internal/runtime/userns"
)

// preflight returns the path of runc, or every reason why containers cannot run here, each with its cure.
func preflight(dataDir string) (string, error) {
	runc, missing := FindRunc()
	if err := checkPrivileges(); err != nil {
		return "", errors.Join(err, missing) // The other checks would only fail for the same reason.
	}
	return runc, errors.Join(missing, checkOverlay(dataDir), checkCgroups(runc))
}

// FindRunc returns the path of runc or crun.
func FindRunc() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	beside := filepath.Dir(self)
	for _, candidate := range []string{filepath.Join(beside, "runc"), "runc", filepath.Join(beside, "crun"), "crun"} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("neither runc nor crun is in %s or on PATH: install one, as with `apt install runc`, or run `make bin/runc` in Pinnace's source", beside)
}

func checkPrivileges() error {
	if os.Geteuid() != 0 {
		return errors.New("containers need root: run Pinnace with sudo")
	}
	for _, name := range []string{"SYS_ADMIN", "NET_ADMIN"} {
		if !ownCapabilities().has(name) {
			return fmt.Errorf("containers need the capability CAP_%s, which this process lacks: give a surrounding container --privileged", name)
		}
	}
	return nil
}

func checkOverlay(dataDir string) error {
	// Unlike a look at /proc/filesystems, this loads the module.
	fd, err := unix.Fsopen("overlay", unix.FSOPEN_CLOEXEC)
	if err == nil {
		unix.Close(fd)
	} else if errors.Is(err, unix.ENODEV) {
		return errors.New("this kernel has no overlayfs: run `modprobe overlay`, or use a kernel with CONFIG_OVERLAY_FS")
	}
	var info unix.Statfs_t
	if err := unix.Statfs(dataDir, &info); err != nil {
		return fmt.Errorf("examine %s: %w", dataDir, err)
	}
	unfit := map[uint32]string{
		unix.OVERLAYFS_SUPER_MAGIC: "overlayfs", unix.NFS_SUPER_MAGIC: "NFS", unix.V9FS_MAGIC: "9p", unix.ECRYPTFS_SUPER_MAGIC: "eCryptfs",
		unix.CIFS_SUPER_MAGIC: "SMB", unix.SMB2_SUPER_MAGIC: "SMB", unix.MSDOS_SUPER_MAGIC: "FAT", unix.EXFAT_SUPER_MAGIC: "exFAT",
	}
	if kind, ok := unfit[uint32(info.Type)]; ok {
		return fmt.Errorf("%s is on %s, where overlayfs cannot keep containers' files: choose a --dir on ext4, XFS, Btrfs or tmpfs (in a container, on a volume)", dataDir, kind)
	}
	if info.Flags&unix.ST_NOEXEC != 0 {
		return fmt.Errorf("%s is mounted noexec, so no image's program could run: choose another --dir", dataDir)
	}
	return nil
}

func checkCgroups(runc string) error {
	if userns.Nested() {
		return nil // A rootless node can do without.
	}
	own, err := cgroup.Current()
	if err == nil && own.Path == "" && strings.HasSuffix(runc, "/crun") {
		return errors.New("crun cannot nest containers in this process's cgroups, whose paths differ between v1 hierarchies: install runc")
	}
	return err
}
