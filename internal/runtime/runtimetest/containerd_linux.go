package runtimetest

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"
)

const pauseImage = "localhost/pause:1"

const containerdConfig = `version = 2
root = "%[1]s/root"
state = "%[1]s/state"
[grpc]
  address = "%[1]s/socket"
[plugins."io.containerd.internal.v1.opt"]
  path = "%[1]s/opt"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = %[2]q
  restrict_oom_score_adj = true
  disable_apparmor = true
  cni = { bin_dir = %[3]q, conf_dir = "%[1]s/cni" }
`

// A Containerd belongs to one isolated test, and ends with the test's namespaces.
type Containerd struct {
	// Endpoint is its socket, and CNIDir the folder, empty at first, from which it takes its CNI configuration.
	Endpoint, CNIDir string

	dir     string
	process *exec.Cmd
}

// StartContainerd returns a containerd that has only its sandbox image. It skips, or in CI fails, if containerd or
// the CNI plugins are not installed.
func StartContainerd(t testing.TB) *Containerd {
	t.Helper()
	NeedIsolation(t)
	folders := append(filepath.SplitList(os.Getenv("CNI_PATH")), "/usr/lib/cni", "/opt/cni/bin")
	plugins := slices.IndexFunc(folders, func(dir string) bool { return unix.Access(filepath.Join(dir, "bridge"), unix.X_OK) == nil })
	if _, err := exec.LookPath("containerd"); err != nil || plugins < 0 {
		unavailable(t, "this test needs containerd and the CNI plugins; on Debian, install containerd and containernetworking-plugins")
	}
	// CNI keeps a cache there, wherever containerd's own files are.
	check(t, unix.Mount("tmpfs", "/var/lib", "tmpfs", 0, "mode=755"))
	dir, err := os.MkdirTemp("", "containerd")
	check(t, err)
	check(t, os.Chmod(dir, 0o711)) // A pod with a user namespace must reach its root.
	c := &Containerd{Endpoint: "unix://" + dir + "/socket", CNIDir: filepath.Join(dir, "cni"), dir: dir}
	check(t, os.Mkdir(c.CNIDir, 0o755))
	check(t, os.WriteFile(filepath.Join(dir, "config.toml"), fmt.Appendf(nil, containerdConfig, dir, pauseImage, folders[plugins]), 0o644))
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := os.ReadFile(filepath.Join(dir, "log"))
			t.Logf("containerd's log:\n%s", log)
		}
	})
	c.Start(t)
	c.Import(t, Archive(t, AppImage(t, v1.Config{Env: []string{"PAUSE=1"}}), pauseImage))
	return c
}

// NeedIsolation fails a test that was not started by Isolate, before it can change the machine.
func NeedIsolation(t testing.TB) {
	t.Helper()
	if os.Getenv(isolatedVariable) == "" {
		t.Fatal("this must run under Isolate")
	}
}

// Start starts the daemon, and waits until it answers.
func (c *Containerd) Start(t testing.TB) {
	t.Helper()
	log, err := os.OpenFile(filepath.Join(c.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	check(t, err)
	defer log.Close()
	c.process = exec.Command("containerd", "--config", filepath.Join(c.dir, "config.toml"), "--log-level", "warn")
	c.process.Stdout, c.process.Stderr = log, log
	check(t, c.process.Start())
	check(t, wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, 2*time.Minute, false, func(context.Context) (bool, error) {
		return unix.Access(filepath.Join(c.dir, "socket"), unix.F_OK) == nil && c.ctr("version").Run() == nil, nil
	}))
}

// Kill is kill -9 of the daemon. Containers run on.
func (c *Containerd) Kill() { _, _ = c.process.Process.Kill(), c.process.Wait() }

// Import adds the images of an archive, with containerd's own client.
func (c *Containerd) Import(t testing.TB, archive []byte) {
	t.Helper()
	command := c.ctr("images", "import", "-")
	command.Stdin = bytes.NewReader(archive)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("ctr images import: %v\n%s", err, output)
	}
}

func (c *Containerd) ctr(args ...string) *exec.Cmd {
	return exec.Command("ctr", append([]string{"--address", filepath.Join(c.dir, "socket"), "--namespace", "k8s.io"}, args...)...)
}
