package oci

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/footprint"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

func TestContainerRunsLogsAndExits(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		pod := f.pod(podConfig{})
		c := f.awaitExit(f.start(pod, config{}, "stderr oops", "exit 3"))
		equal(t, "ending", ending(c), "Error 3")
		if c.StartedAt.Before(c.CreatedAt) || c.FinishedAt.Before(c.StartedAt) {
			t.Errorf("times are out of order: %+v", c)
		}
		log, err := os.ReadFile(c.LogPath)
		must(t, err)
		if !regexp.MustCompile(`^\d{4}-\d\d-\d\dT[\d:]{8}\.\d{9}Z stderr F oops\n$`).Match(log) {
			t.Errorf("the log is %q", log)
		}

		c = f.awaitExit(f.start(pod, config{}, "repeat 300000 x"))
		equal(t, "ending", ending(c), "Completed 0")
		equal(t, "bytes logged by the time of the exit", len(f.output(c)), 300000)
		equal(t, "terminal", f.run(pod, config{TTY: true}, "echo $TERM", "readlink /proc/self/fd/1"), "xterm\r\n/dev/pts/0\r\n")
		equal(t, "closed input", f.run(pod, config{}, "cat /dev/stdin", "echo end"), "end\n")
		contains(t, f.run(pod, config{Stdin: true}, "readlink /proc/self/fd/0"), "pipe:")
		equal(t, "a file beyond the standard ones", strings.Contains(f.run(pod, config{}, "readlink /proc/self/fd/3"), "socket"), false)

		must(t, f.RemoveContainer(t.Context(), c.ID))
		must(t, f.RemoveContainer(t.Context(), c.ID))
		if _, err := f.Exec(t.Context(), c.ID, []string{"x"}); !errors.Is(err, runtime.ErrNotFound) {
			t.Errorf("exec in a removed container: %v", err)
		}
	})
}

func TestFailedStarts(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		pod := f.pod(podConfig{})
		before := traces(t)
		c, err := f.tryStart(pod, config{Command: []string{"nonesuch"}})
		if !errors.As(err, new(*runtime.StartError)) {
			t.Fatalf("got %v, want a StartError", err)
		}
		equal(t, "ending", ending(f.state(c)), "StartError 128")
		contains(t, f.state(c).Message, "not found in $PATH")

		f.load("stranger", runtimetest.AppImage(t, v1.Config{User: "nemo"}))
		f.load("empty", runtimetest.Image(t, v1.Config{}))
		for want, broken := range map[string]config{
			`image "absent" not found`:    {Image: "absent"},
			"unable to find user nemo":    {Image: "stranger"},
			"no command specified":        {Image: "empty"},
			"mount at /data":              {Mounts: []runtime.Mount{{HostPath: "/no/such", ContainerPath: "/data"}}},
			"cannot load seccomp profile": {Security: runtime.Security{Seccomp: runtime.Seccomp{ProfilePath: "/no/such"}}},
		} {
			_, err := f.tryStart(pod, broken)
			contains(t, err, want)
		}
		list, err := f.ListContainers(t.Context(), pod.ID)
		must(t, err)
		equal(t, "containers", len(list), 1)
		sameTraces(t, before)
	})
}

func TestStopSignalsAndThenKills(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		pod := f.pod(podConfig{})
		f.load("hup", runtimetest.AppImage(t, v1.Config{StopSignal: "SIGHUP"}))
		for name, want := range map[string]string{"app": "ready\nterminated\n", "hup": "ready\nhangup\n"} {
			c := f.start(pod, config{Image: name}, "trap", "echo ready", "signal")
			f.awaitOutput(c, "ready")
			must(t, f.StopContainer(t.Context(), c.ID, patience))
			equal(t, "output", f.output(c), want)
			equal(t, "ending", ending(f.state(c)), "Completed 0")
		}

		stubborn := f.serving(pod, config{}, "trap")
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		contains(t, f.StopContainer(ctx, stubborn.ID, patience), "deadline exceeded")
		equal(t, "alive after an abandoned stop", f.exec(stubborn, "echo yes"), "yes\n")
		must(t, f.StopContainer(t.Context(), stubborn.ID, 10*time.Millisecond))
		equal(t, "ending", ending(f.state(stubborn)), "Error 137")
	})
}

func TestExec(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		c := f.serving(f.pod(podConfig{Hostname: "web-0"}), config{Env: []string{"A=1"}, TTY: true, Security: runtime.Security{RunAsUser: new(int64(7))}})
		result, err := f.Exec(t.Context(), c.ID, []string{"app", "echo $A", "id", "hostname", "stderr err", "exit 4"})
		must(t, err)
		equal(t, "output", string(result.Output), "1\n7 0 [0]\nweb-0\nerr\n")
		equal(t, "code", result.ExitCode, 4)
		_, err = f.Exec(t.Context(), c.ID, []string{"nonesuch"})
		contains(t, err, "not found in $PATH")

		before := traces(t)
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error)
		go func() {
			_, err := f.Exec(ctx, c.ID, []string{"app", "spawn sleep", "write /tmp/begun x", "sleep"})
			done <- err
		}()
		f.exec(c, "await /tmp/begun")
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want it cancelled", err)
		}
		// The container's process 1 reaps nothing, so the command's child stays as a zombie.
		eventually(t, func() (bool, string) { return sleepers(t) == 1, "the command or its child lives on" })
		must(t, f.RemoveContainer(t.Context(), c.ID))
		sameTraces(t, before)
	})
}

// sleepers counts the live processes whose last step is to sleep.
func sleepers(t *testing.T) (count int) {
	files, err := filepath.Glob("/proc/[0-9]*/cmdline")
	must(t, err)
	for _, file := range files {
		if line, _ := os.ReadFile(file); strings.HasSuffix(string(line), "\x00sleep\x00") {
			count++
		}
	}
	return count
}

func TestImageSuppliesDefaultsAndFiles(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		file := runtimetest.File
		layers := []v1.Layer{
			runtimetest.Layer(t, []runtimetest.Entry{file("d/gone", ""), file("d/kept", ""), file("o/old", "")}),
			runtimetest.Layer(t, []runtimetest.Entry{file("d/.wh.gone", ""), file("o/new", ""), file("o/.wh..wh..opq", ""), file("tmp/f", "")}),
		}
		for i := range 120 {
			layers = append(layers, runtimetest.Layer(t, []runtimetest.Entry{file("depth", fmt.Sprintln(i))}))
		}
		f.load("deep", runtimetest.AppImage(t, v1.Config{
			Entrypoint: []string{"app", "echo entry"}, Cmd: []string{"echo cmd $A $B", "pwd", "id"},
			Env: []string{"A=image", "B=image"}, WorkingDir: "/d", User: "web", Volumes: map[string]struct{}{"/tmp": {}},
		}, layers...))
		pod := f.pod(podConfig{})
		equal(t, "defaults", f.run(pod, config{Image: "deep", Env: []string{"B=first", "B=pod"}}), "entry\ncmd image pod\n/d\n1000 1000 [1000 2000]\n")
		equal(t, "arguments", f.run(pod, config{Image: "deep", WorkingDir: "/new"}, "pwd"), "entry\n/new\n")
		equal(t, "command", f.run(pod, config{Image: "deep", Command: []string{"app", "echo own"}}), "own\n")
		equal(t, "files", f.run(pod, config{Image: "deep"}, "ls /d", "ls /o", "stat /tmp", "cat /depth"), "entry\nkept\nnew\ndtrwxrwxrwx\n119\n")
		readOnly := config{Image: "deep", Security: runtime.Security{ReadOnlyRoot: true}}
		equal(t, "volume", f.run(pod, readOnly, "write /tmp/g x", "ls /tmp"), "entry\nf\ng\n")

		writer := f.serving(pod, config{}, "write /etc/passwd changed")
		contains(t, f.run(pod, config{}, "cat /etc/passwd"), "root:x")
		must(t, f.RemoveImage(t.Context(), "deep"))
		must(t, f.RemoveImage(t.Context(), "app"))
		contains(t, f.exec(writer, "cat /etc/group"), "staff")
		must(t, f.RemoveSandbox(t.Context(), pod.ID))
		left, err := os.ReadDir(filepath.Join(f.dir, "images", "layers"))
		must(t, err)
		equal(t, "layers left", len(left), 0)
	})
}

func TestLimitsAreEnforcedAndUpdated(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		const mebi = 1 << 20
		pod := f.pod(podConfig{Resources: runtime.Resources{MemoryLimitBytes: 100 * mebi}})
		small := runtime.Resources{MemoryLimitBytes: 32 * mebi, CPULimitMillis: 500, CPURequestMillis: 250}
		equal(t, "over its limit", ending(f.awaitExit(f.start(pod, config{Resources: small}, "alloc 64"))), "OOMKilled 137")
		equal(t, "over the pod's limit", ending(f.awaitExit(f.start(pod, config{}, "alloc 128"))), "OOMKilled 137")
		must(t, f.UpdateSandbox(t.Context(), pod.ID, runtime.Resources{}))
		equal(t, "with that lifted", ending(f.awaitExit(f.start(pod, config{}, "alloc 128"))), "Completed 0")

		c := f.serving(pod, config{Resources: small, OOMScoreAdj: 900})
		equal(t, "score", f.exec(c, "cat /proc/1/oom_score_adj"), "900\n")
		files, first, second := "memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us cpu/cpu.shares", "33554432\n50000\n256\n", "134217728\n150000\n1024\n"
		if f.Runtime.(*node).home.Unified {
			files, first, second = "memory.max cpu.max cpu.weight", "33554432\n50000 100000\n10\n", "134217728\n150000 100000\n39\n"
		}
		var steps []string
		for file := range strings.FieldsSeq(files) {
			steps = append(steps, "cat /sys/fs/cgroup/"+file)
		}
		equal(t, "limits", f.exec(c, steps...), first)
		large := runtime.Resources{MemoryLimitBytes: 128 * mebi, CPULimitMillis: 1500, CPURequestMillis: 1000}
		must(t, f.UpdateContainer(t.Context(), c.ID, large))
		equal(t, "new limits", f.exec(c, append(steps, "alloc 64")...), second)
		must(t, f.Close())
		f.open()
		equal(t, "limits after a restart", f.state(c).Resources, large)
	})
}

func TestSecurityContext(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		pod := f.pod(podConfig{})
		const status = "cat /proc/self/status"
		for _, test := range []struct {
			security   runtime.Security
			step, want string
		}{
			{runtime.Security{}, status, fmt.Sprintf("CapEff:\t%016x", 0xa80425fb&ownCapabilities())},
			{runtime.Security{}, "write /proc/sys/kernel/hostname x", "read-only file system"},
			{runtime.Security{}, "stat /dev/kmsg", "no such file"},
			{runtime.Security{DropCapabilities: []string{"ALL"}, AddCapabilities: []string{"NET_ADMIN"}}, status, "CapBnd:\t0000000000001000"},
			{runtime.Security{RunAsUser: new(int64(1000))}, status, "CapEff:\t0000000000000000"},
			{runtime.Security{RunAsUser: new(int64(1000)), RunAsGroup: new(int64(5)), SupplementalGroups: []int64{9}}, "id", "1000 5 [5 9 2000]\n"},
			{runtime.Security{RunAsUser: new(int64(1000)), StrictGroups: true}, "id", "1000 1000 [1000]\n"},
			{runtime.Security{NoNewPrivileges: true}, status, "NoNewPrivs:\t1"},
			{runtime.Security{ReadOnlyRoot: true}, "write /tmp/f x", "read-only file system"},
			{runtime.Security{Privileged: true}, status, fmt.Sprintf("CapEff:\t%016x", ownCapabilities()&(1<<len(capabilityNames)-1))},
			{runtime.Security{Privileged: true}, "stat /dev/kmsg", "Dc"},
			{runtime.Security{}, "cat /proc/mounts", " /proc/keys "},
		} {
			contains(t, f.run(pod, config{Security: test.security}, test.step), test.want)
		}
		if mounts := f.run(pod, config{Security: runtime.Security{UnmaskedProc: true}}, "cat /proc/mounts"); strings.Contains(mounts, " /proc/keys ") {
			t.Errorf("/proc is masked:\n%s", mounts)
		}
	})
}

func TestSeccompIsEnforcedOrRefused(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		pod, profile := f.pod(podConfig{}), filepath.Join(t.TempDir(), "profile.json")
		must(t, os.WriteFile(profile, []byte(`{"defaultAction":"SCMP_ACT_ALLOW","syscalls":[{"names":["unlinkat"],"action":"SCMP_ACT_ERRNO"}]}`), 0o600))
		c, err := f.tryStart(pod, config{Security: runtime.Security{Seccomp: runtime.Seccomp{ProfilePath: profile}}}, "rm /etc/group")
		if err != nil {
			contains(t, err, "install a runc that was built with seccomp")
			t.Log("this runc has no seccomp, so only the refusal is tested")
			return
		}
		contains(t, f.output(f.awaitExit(c)), "operation not permitted")
		standard := config{Security: runtime.Security{Seccomp: runtime.Seccomp{RuntimeDefault: true}}}
		contains(t, f.run(pod, standard, "rm /etc/group", "cat /proc/self/status"), "Seccomp:\t2")
	})
}

func TestMounts(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		pod, outer, inner := f.pod(podConfig{}), t.TempDir(), t.TempDir()
		later := filepath.Join(outer, "later")
		must(t, os.Mkdir(later, 0o755))
		must(t, os.WriteFile(filepath.Join(inner, "hosts"), []byte("mine\n"), 0o644))
		c := f.serving(pod, config{Mounts: []runtime.Mount{
			{HostPath: inner, ContainerPath: "/data/inner", ReadOnly: true},
			{HostPath: outer, ContainerPath: "/data", Propagation: runtime.PropagationHostToContainer},
			{HostPath: outer, ContainerPath: "/private"},
			{HostPath: filepath.Join(inner, "hosts"), ContainerPath: "/etc/hosts"},
		}}, "write /data/out hello")
		written, err := os.ReadFile(filepath.Join(outer, "out"))
		must(t, err)
		equal(t, "written", string(written), "hello")
		equal(t, "read", f.exec(c, "cat /etc/hosts", "ls /data/inner"), "mine\nhosts\n")
		contains(t, f.exec(c, "write /data/inner/f x"), "read-only file system")

		must(t, unix.Mount("tmpfs", later, "tmpfs", 0, ""))
		defer func() { must(t, footprint.Unmount(later)) }()
		must(t, os.WriteFile(filepath.Join(later, "new"), nil, 0o644))
		equal(t, "later mount", f.exec(c, "ls /private/later", "echo -", "ls /data/later"), "-\nnew\n")
		readOnly := runtime.Mount{HostPath: outer, ContainerPath: "/data", ReadOnly: true}
		equal(t, "below a read-only mount", f.run(pod, config{Mounts: []runtime.Mount{readOnly}}, "write /data/later/f x"), "")
		readOnly.RecursiveReadOnly = true
		contains(t, f.run(pod, config{Mounts: []runtime.Mount{readOnly}}, "write /data/later/f x"), "read-only file system")

		must(t, unix.Mount("", later, "", unix.MS_PRIVATE, ""))
		_, err = f.tryStart(pod, config{Mounts: []runtime.Mount{{HostPath: later, ContainerPath: "/d", Propagation: runtime.PropagationBidirectional}}})
		contains(t, err, "mount --make-rshared "+later)
	})
}
