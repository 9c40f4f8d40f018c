package runtimetest

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime/cgroup"
)

const (
	// initName is argument 0 of the first process in a test's namespaces.
	initName = "pinnace-test-init"
	// isolatedVariable is set for everything inside them.
	isolatedVariable = "PINNACE_TEST_ISOLATED"
)

var cgroupHome = sync.OnceValues(func() (cgroup.Group, error) {
	return cgroup.Home(fmt.Sprintf("pinnace-test-%d", os.Getpid()))
})

// NeedRoot skips the test unless it runs as root. In CI it fails instead.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		unavailable(t, "this test needs root")
	}
}

// Isolate runs test in a copy of the test binary that has its own network (loopback only), mounts, processes and
// cgroup, all of which vanish when it ends. It must be all that the calling test does, apart from t.Parallel, since
// the calling test runs in both processes. It skips, or in CI fails, without root or an OCI runtime on PATH.
func Isolate(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	if os.Getenv(isolatedVariable) != "" {
		test(t)
		return
	}
	// Subtests that share the namespaces mostly wait for pods, so more can run than there are CPUs.
	flags := []string{"-test.v", "-test.parallel=8", "-test.run=" + exactly(t.Name())}
	if deadline, ok := t.Deadline(); ok {
		// The inner timeout comes first, for its stack traces are the ones that matter.
		flags = append(flags, "-test.timeout="+(time.Until(deadline)*9/10).String())
	}
	switch output := runIsolated(t, flags...); {
	case strings.Contains(output, "--- SKIP: "+t.Name()+" "):
		t.Skip(output)
	case !strings.Contains(output, "--- PASS: "+t.Name()+" "):
		t.Fatalf("the isolated test did not run:\n%s", output)
	case testing.Verbose():
		t.Log(output)
	}
}

// IsolateBenchmark is Isolate for a benchmark, which must use b.Loop. The copy's figures are reported as its own.
func IsolateBenchmark(b *testing.B, benchmark func(b *testing.B)) {
	if os.Getenv(isolatedVariable) != "" {
		benchmark(b)
		return
	}
	var output string
	for b.Loop() {
		output = runIsolated(b, "-test.run=^$", "-test.bench="+exactly(b.Name()), "-test.benchtime=30x")
	}
	for _, figure := range regexp.MustCompile(`\t *([0-9.]+) (\S+)`).FindAllStringSubmatch(output, -1) {
		value, err := strconv.ParseFloat(figure[1], 64)
		check(b, err)
		b.ReportMetric(value, figure[2])
	}
}

func exactly(name string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
}

func runIsolated(t testing.TB, flags ...string) string {
	t.Helper()
	NeedRoot(t)
	if _, err := exec.LookPath("runc"); err != nil {
		if _, err := exec.LookPath("crun"); err != nil {
			unavailable(t, "this test needs runc on PATH; `make test` builds one")
		}
	}
	child := isolatedCommand(t, flags)
	// The parent-death signal belongs to the thread that forks, so that thread must stay.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	output, err := child.CombinedOutput()
	if errors.Is(err, unix.EPERM) {
		unavailable(t, "this test needs the privilege to make namespaces")
	} else if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func isolatedCommand(t testing.TB, flags []string) *exec.Cmd {
	// Temporary files go where they can be removed after the mounts on them have vanished.
	scratch, err := os.MkdirTemp("", "isolated")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(scratch)) })
	check(t, os.Chmod(scratch, 0o755))
	program, err := appProgram()
	check(t, err)
	app := filepath.Join(scratch, "app")
	check(t, os.WriteFile(app, program, 0o755))

	self, err := os.Executable()
	check(t, err)
	return &exec.Cmd{
		Path: self,
		Args: append([]string{initName, newCgroup(t), self}, flags...),
		Env:  append(os.Environ(), isolatedVariable+"=1", appVariable+"="+app, "TMPDIR="+scratch),
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
			Pdeathsig:  unix.SIGKILL,
		},
	}
}

// newCgroup makes a group for the test, and returns it as JSON.
func newCgroup(t testing.TB) string {
	home, err := cgroupHome()
	if err != nil {
		unavailable(t, err.Error())
	}
	group := home.Child("pinnace-test-" + rand.Text()[:8])
	t.Cleanup(func() { check(t, group.Remove()) })
	check(t, group.Create())
	encoded, err := json.Marshal(group)
	check(t, err)
	return string(encoded)
}
