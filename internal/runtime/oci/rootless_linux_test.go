package oci

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
	"github.com/pinnace-k8s/pinnace/internal/runtime/userns"
)

// rootless runs a test as the user nobody, who is root in a namespace that has no other user. If delegated is set,
// that user is handed a cgroup, as by systemd.
func rootless(t *testing.T, delegated bool, test func(t *testing.T)) {
	t.Parallel()
	runtimetest.Isolate(t, func(t *testing.T) {
		if userns.Nested() {
			test(t)
			return
		}
		const nobody = 65534
		scratch, err := os.MkdirTemp("", "nobody")
		must(t, err)
		must(t, os.Chown(scratch, nobody, nobody))
		ids := []syscall.SysProcIDMap{{HostID: nobody, Size: 1}}
		child := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
		child.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET, UidMappings: ids, GidMappings: ids,
			Credential: &syscall.Credential{NoSetGroups: true},
		}
		// Runc may be in a folder that only root can enter.
		must(t, exec.Command("cp", runtimetest.NeedProgram(t, "runc"), scratch).Run())
		child.Env = append(os.Environ(), "TMPDIR="+scratch, "PATH="+scratch)
		if delegated {
			child.SysProcAttr.UseCgroupFD, child.SysProcAttr.CgroupFD = true, delegateCgroup(t)
		}
		if output, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	})
}

func delegateCgroup(t *testing.T) (fd int) {
	home, err := cgroup.Home("")
	must(t, err)
	if !home.Unified {
		t.Skip("only cgroup v2 is delegated to users: see `make test-cgroup2`")
	}
	scope := home.Child("scope")
	must(t, scope.Create())
	must(t, exec.Command("chown", "-R", "65534:65534", scope.Dirs[""]).Run())
	fd, err = unix.Open(scope.Dirs[""], unix.O_RDONLY|unix.O_CLOEXEC, 0)
	must(t, err)
	return fd
}

func TestCgroupDelegatedToRootlessNode(t *testing.T) {
	rootless(t, true, func(t *testing.T) {
		f := newFixture(t)
		equal(t, "unenforced", len(f.Runtime.(runtime.Enforcer).Unenforced().Controllers), 0)
		limited := config{Resources: runtime.Resources{MemoryLimitBytes: 32 * mebi}}
		equal(t, "ending", ending(f.awaitExit(f.start(f.pod(podConfig{}), limited, "alloc 64"))), "OOMKilled 137")
		must(t, f.Close())
		must(t, Teardown(f.dir))
	})
}

func TestRootlessNodeStacksLayers(t *testing.T) {
	rootless(t, false, func(t *testing.T) {
		f, file := &fixture{t: t, dir: t.TempDir()}, runtimetest.File
		foreign := file("o/new", "")
		foreign.Uid, foreign.Mode = 1000, 0o4755
		f.load("app", runtimetest.AppImage(t, v1.Config{},
			runtimetest.Layer(t, []runtimetest.Entry{file("d/gone", ""), file("o/old", "")}),
			runtimetest.Layer(t, []runtimetest.Entry{file("d/.wh.gone", ""), foreign, file("o/.wh..wh..opq", "")}),
		))
		var err error
		f.Runtime, err = Open(Config{Dir: f.dir})
		must(t, err)
		c := f.serving(f.pod(podConfig{}), config{}, "ls /d", "ls /o", "stat /o/new")
		equal(t, "files, and none that has become set-user-ID root", f.output(c), "new\n-rwxr-xr-x\nready\n")
		must(t, f.Close())
		must(t, Teardown(f.dir))
	})
}
