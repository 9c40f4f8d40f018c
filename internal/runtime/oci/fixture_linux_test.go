package oci

import (
	"bytes"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/nftables"
	"github.com/moby/sys/mountinfo"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/image"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

const patience = time.Minute

// A fixture is a runtime that has the image "app".
type fixture struct {
	Runtime
	t       testing.TB
	dir     string
	changes chan struct{}
}

// isolated runs a test on a new runtime, and afterwards checks that Teardown leaves nothing behind.
func isolated(t *testing.T, test func(t *testing.T, f *fixture)) {
	t.Parallel()
	runtimetest.Isolate(t, func(t *testing.T) {
		before := traces(t)
		f := newFixture(t)
		t.Cleanup(func() {
			must(t, f.Close())
			must(t, Teardown(f.dir))
			sameTraces(t, before)
		})
		test(t, f)
	})
}

func newFixture(t testing.TB) *fixture {
	// The name is too long for a socket's address, and has the characters that overlayfs options treat specially.
	f := &fixture{t: t, dir: filepath.Join(t.TempDir(), "a,b:c d"+strings.Repeat("e", 110)), changes: make(chan struct{}, 1)}
	f.load("app", runtimetest.AppImage(t, v1.Config{}))
	f.open()
	return f
}

func (f *fixture) open() {
	var err error
	f.Runtime, err = Open(Config{Dir: f.dir, Warn: func(message string) { f.t.Errorf("warning: %s", message) }})
	must(f.t, err)
	f.Watch(func(runtime.Sandbox, string) {
		select {
		case f.changes <- struct{}{}:
		default:
		}
	})
}

func (f *fixture) load(name string, content v1.Image) {
	_, err := image.NewStore(f.dir).Load(f.t.Context(), bytes.NewReader(runtimetest.Archive(f.t, content, name)), image.LoadOptions{})
	must(f.t, err)
}

func (f *fixture) pod(config runtime.SandboxConfig) runtime.Sandbox {
	f.t.Helper()
	pod, err := f.RunSandbox(f.t.Context(), config)
	must(f.t, err)
	return pod
}

func (f *fixture) tryStart(pod runtime.Sandbox, config runtime.ContainerConfig, steps ...string) (runtime.Container, error) {
	if config.Image == "" {
		config.Image = "app"
	}
	config.Log.Path = filepath.Join(f.dir, "logs", newID()[:8], "0.log")
	config.Args = append(config.Args, steps...)
	return f.StartContainer(f.t.Context(), pod.ID, config)
}

func (f *fixture) start(pod runtime.Sandbox, config runtime.ContainerConfig, steps ...string) runtime.Container {
	f.t.Helper()
	c, err := f.tryStart(pod, config, steps...)
	must(f.t, err)
	return c
}

// serving starts a container that runs the steps and stays, and waits until it has run them.
func (f *fixture) serving(pod runtime.Sandbox, config runtime.ContainerConfig, steps ...string) runtime.Container {
	f.t.Helper()
	c := f.start(pod, config, append(steps, "echo ready", "sleep")...)
	f.awaitOutput(c, "ready")
	return c
}

// run returns the output of a container that runs the steps and exits.
func (f *fixture) run(pod runtime.Sandbox, config runtime.ContainerConfig, steps ...string) string {
	f.t.Helper()
	return f.output(f.awaitExit(f.start(pod, config, steps...)))
}

func (f *fixture) exec(c runtime.Container, steps ...string) string {
	f.t.Helper()
	result, err := f.Exec(f.t.Context(), c.ID, append([]string{runtimetest.App}, steps...))
	must(f.t, err)
	return string(result.Output)
}

func (f *fixture) state(c runtime.Container) runtime.Container {
	f.t.Helper()
	list, err := f.ListContainers(f.t.Context(), c.SandboxID)
	must(f.t, err)
	i := slices.IndexFunc(list, func(other runtime.Container) bool { return other.ID == c.ID })
	if i < 0 {
		f.t.Fatalf("container %s is not listed", c.ID)
	}
	return list[i]
}

func (f *fixture) pods() []runtime.Sandbox {
	list, err := f.ListSandboxes(f.t.Context())
	must(f.t, err)
	return list
}

// awaitChange looks again only when the runtime reports a change, and so tests that it does.
func (f *fixture) awaitChange(what string, done func() bool) {
	f.t.Helper()
	for !done() {
		select {
		case <-f.changes:
		case <-time.After(patience):
			f.t.Fatalf("no change was reported for: %s", what)
		}
	}
}

func (f *fixture) awaitExit(c runtime.Container) runtime.Container {
	f.t.Helper()
	f.awaitChange("the container's exit", func() bool { c = f.state(c); return !c.Running })
	return c
}

func (f *fixture) output(c runtime.Container) string {
	content, _ := os.ReadFile(c.LogPath)
	var text strings.Builder
	for line := range strings.Lines(string(content)) {
		if fields := strings.SplitN(line, " ", 4); len(fields) == 4 && fields[2] == "F" {
			text.WriteString(fields[3])
		} else if len(fields) == 4 {
			text.WriteString(strings.TrimSuffix(fields[3], "\n"))
		}
	}
	return text.String()
}

func (f *fixture) awaitOutput(c runtime.Container, text string) {
	f.t.Helper()
	eventually(f.t, func() (bool, string) { return strings.Contains(f.output(c), text), "the output is " + f.output(c) })
}

func eventually(t testing.TB, done func() (ok bool, state string)) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		if ok, state := done(); ok {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(state)
		}
	}
}

// traces lists the processes, mounts, links, tables and cgroups of the test's namespaces.
func traces(t testing.TB) (list []string) {
	// By id alone: a process that has just been started still has runc's name, or the test's.
	list, _ = filepath.Glob("/proc/[0-9]*")
	mounts, err := mountinfo.GetMounts(nil)
	must(t, err)
	for _, mount := range mounts {
		list = append(list, "mount "+mount.Mountpoint)
	}
	links, err := net.Interfaces()
	must(t, err)
	for _, link := range links {
		list = append(list, "link "+link.Name)
	}
	tables, err := new(nftables.Conn).ListTables()
	must(t, err)
	for _, table := range tables {
		list = append(list, "table "+table.Name)
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			list = append(list, "cgroup "+path)
		}
		return nil
	})
	return list
}

// sameTraces waits, since process 1 reaps orphans in its own time.
func sameTraces(t testing.TB, before []string) {
	t.Helper()
	eventually(t, func() (bool, string) {
		left := slices.DeleteFunc(traces(t), func(item string) bool { return slices.Contains(before, item) })
		return len(left) == 0, "left behind:\n" + strings.Join(left, "\n")
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t testing.TB, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); !strings.Contains(text, want) {
		t.Errorf("got %q, want it to contain %q", text, want)
	}
}

func ending(c runtime.Container) string { return fmt.Sprint(c.Reason, " ", c.ExitCode) }

type (
	podConfig = runtime.SandboxConfig
	config    = runtime.ContainerConfig
)
