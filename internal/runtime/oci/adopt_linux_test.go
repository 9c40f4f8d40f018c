package oci

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/footprint"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// victimVariable makes the test binary a runtime that starts pods in the folder it names, until it is killed.
const victimVariable = "PINNACE_TEST_VICTIM"

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimVariable); dir != "" {
		fmt.Fprintln(os.Stderr, churn(dir))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// churn prints the ID of each container that it leaves running.
func churn(dir string) error {
	ctx := context.Background()
	r, err := Open(Config{Dir: dir})
	for keep := true; err == nil; keep = !keep {
		var pod runtime.Sandbox
		var c runtime.Container
		if pod, err = r.RunSandbox(ctx, podConfig{}); err == nil {
			c, err = r.StartContainer(ctx, pod.ID, config{Image: "app"})
		}
		if err == nil && keep {
			fmt.Println(c.ID)
		} else if err == nil {
			err = r.RemoveSandbox(ctx, pod.ID)
		}
	}
	return err
}

func TestPodsSurviveKillsAtAnyMoment(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		must(t, f.Close())
		var promised []string
		for round := range 10 {
			victim := exec.Command("/proc/self/exe")
			victim.Env, victim.Stderr = append(os.Environ(), victimVariable+"="+f.dir), os.Stderr
			output, err := victim.StdoutPipe()
			must(t, err)
			must(t, victim.Start())
			for lines := bufio.NewScanner(output); lines.Scan(); {
				promised = append(promised, lines.Text())
				time.AfterFunc(time.Duration(round*round)*2*time.Millisecond, func() { _ = victim.Process.Kill() })
			}
			contains(t, victim.Wait(), "killed")
		}
		f.open()
		addresses, running := map[string]bool{}, []string{}
		for _, pod := range f.pods() {
			list, err := f.ListContainers(t.Context(), pod.ID)
			must(t, err)
			for _, c := range list {
				if c.Running {
					running = append(running, c.ID)
				}
			}
			if pod.Ready {
				equal(t, "address in use twice", addresses[pod.IPs[0]], false)
				addresses[pod.IPs[0]] = true
			}
		}
		for _, id := range promised {
			equal(t, "still running", slices.Contains(running, id), true)
		}
		eventually(t, func() (bool, string) {
			return sleepers(t) == len(running), fmt.Sprintf("%d containers run, and %d are listed", sleepers(t), len(running))
		})
		equal(t, "monitors", len(monitor.Find(f.dir)), len(addresses))
	})
}

func TestLogsAndExitsAreKeptWhileNoRuntimeIsOpen(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		gate := t.TempDir()
		pod := f.pod(podConfig{
			SandboxMeta: runtime.SandboxMeta{Name: "web", UID: "1", Attempt: 2, Labels: map[string]string{"a": "b"}},
			Hostname:    "web", SharePID: true,
		})
		meta := runtime.ContainerMeta{Name: "server", Attempt: 5, Annotations: map[string]string{"hash": "x"}}
		stays := f.serving(pod, config{ContainerMeta: meta}, "serve :80")
		ends := f.start(pod, config{Mounts: []runtime.Mount{{HostPath: gate, ContainerPath: "/gate"}}}, "await /gate/open", "echo unwatched", "exit 7")
		must(t, f.Close())
		must(t, os.WriteFile(filepath.Join(gate, "open"), nil, 0o644))
		eventually(t, func() (bool, string) {
			status, _ := monitor.ReadStatus(filepath.Join(f.dir, stateDir, sandboxesDir, pod.ID, containersDir, ends.ID))
			return status.Exited(), "no exit was recorded"
		})

		f.open()
		if adopted := f.pods()[0]; !adopted.Ready || !reflect.DeepEqual(adopted.SandboxMeta, pod.SandboxMeta) || !slices.Equal(adopted.IPs, pod.IPs) {
			t.Errorf("adopted %+v, want %+v", adopted, pod)
		}
		if c := f.state(stays); !c.Running || !reflect.DeepEqual(c.ContainerMeta, meta) || !c.StartedAt.Equal(stays.StartedAt) {
			t.Errorf("adopted %+v, want %+v", c, stays)
		}
		equal(t, "ending", ending(f.state(ends)), "Error 7")
		equal(t, "output", f.output(ends), "unwatched\n")
		equal(t, "a new container", f.run(pod, config{}, "get http://127.0.0.1", "cat /proc/1/cmdline"), "web 127.0.0.1\n"+monitor.PausePath+"\x00")
		must(t, f.StopContainer(t.Context(), stays.ID, 0))
		equal(t, "ending", ending(f.state(stays)), "Error 137")
	})
}

func killMonitors(t *testing.T, dir string) {
	monitors := monitor.Find(dir)
	equal(t, "monitors", len(monitors), 1)
	for _, pid := range monitors {
		must(t, syscall.Kill(pid, syscall.SIGKILL))
	}
}

func TestAPodDiesWithItsMonitor(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		c := f.serving(f.pod(podConfig{}), config{})
		killMonitors(t, f.dir)
		f.awaitChange("the sandbox's death", func() bool { return !f.pods()[0].Ready })
		equal(t, "ending", ending(f.state(c)), "Unknown 255")
		equal(t, "processes", sleepers(t), 0)
	})
}

func TestRecoveryAfterAReboot(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		pod := f.pod(podConfig{})
		done, cut := f.awaitExit(f.start(pod, config{}, "exit 0")), f.serving(pod, config{})
		n := f.Runtime.(*node)
		must(t, f.Close())
		must(t, n.sweep()) // Like a reboot, it takes everything but the files.
		// A power cut can also leave records empty.
		damaged := n.path(sandboxesDir, newID())
		must(t, os.Mkdir(damaged, 0o700))
		must(t, os.WriteFile(filepath.Join(damaged, sandboxFile), nil, 0o600))

		f.open()
		equal(t, "sandboxes", len(f.pods()), 1)
		equal(t, "ready", f.pods()[0].Ready, false)
		equal(t, "ended before", ending(f.state(done)), "Completed 0")
		equal(t, "cut off", ending(f.state(cut)), "Unknown 255")
		again := f.pod(podConfig{Hostname: "again"})
		f.serving(again, config{}, "serve :80")
		contains(t, fetch(t, again), "again")
	})
}

func TestTeardownStopsGracefullyAndCompletesNoJob(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		c := f.start(f.pod(podConfig{}), config{}, "trap", "echo ready", "signal", "exit 0")
		f.awaitOutput(c, "ready")
		volume := filepath.Join(f.dir, "pods", "volume")
		must(t, os.MkdirAll(volume, 0o700))
		must(t, syscall.Mount("tmpfs", volume, "tmpfs", 0, ""))
		must(t, f.Close())
		must(t, Teardown(f.dir))
		equal(t, "output", f.output(c), "ready\nterminated\n")
		f.open()
		equal(t, "ending", ending(f.state(c)), "Unknown 255")
	})
}

func TestACopyOfTheFolderLeavesTheOriginalAlone(t *testing.T) {
	isolated(t, func(t *testing.T, f *fixture) {
		pod := f.pod(podConfig{Hostname: "original"})
		f.serving(pod, config{}, "serve :80")
		copied := filepath.Join(t.TempDir(), "copy")
		if output, err := exec.Command("cp", "-ax", f.dir, copied).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		must(t, Teardown(copied))
		contains(t, fetch(t, pod), "original")
	})
}

func TestOpenSaysWhyContainersCannotRun(t *testing.T) {
	t.Parallel()
	runtimetest.Isolate(t, func(t *testing.T) {
		dir := t.TempDir()
		for _, name := range []string{"lower", "upper", "work", "data"} {
			must(t, os.Mkdir(filepath.Join(dir, name), 0o700))
		}
		data := filepath.Join(dir, "data")
		must(t, syscall.Mount("overlay", data, "overlay", 0, strings.ReplaceAll("lowerdir=@/lower,upperdir=@/upper,workdir=@/work", "@", dir)))
		defer func() { must(t, footprint.Unmount(data)) }()
		must(t, os.Setenv("PATH", dir))
		_, err := Open(Config{Dir: data})
		contains(t, err, "neither runc nor crun")
		contains(t, err, "is on overlayfs")

		must(t, syscall.Seteuid(1000))
		_, err = preflight(data)
		must(t, syscall.Seteuid(0))
		contains(t, err, "run Pinnace with sudo")
	})
}
