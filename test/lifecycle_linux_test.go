package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pinnace-k8s/pinnace/internal/reference/kubelettest"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// TestLifecycle runs the scripts in testdata/lifecycle on both runtimes. They use nothing but kubectl and have no
// conditions, so that what passes here and in TestReferenceKubelet is the same behaviour.
func TestLifecycle(t *testing.T) {
	for _, runtime := range []string{"oci", "cri"} {
		t.Run(runtime, func(t *testing.T) {
			t.Parallel()
			runtimetest.Isolate(t, func(t *testing.T) { runLifecycleScripts(t, startNode(t, runtime, "up")) })
		})
	}
}

// TestJoinedLifecycle runs them on a node that has only a node's rights, and reaches its server over HTTP.
func TestJoinedLifecycle(t *testing.T) {
	t.Parallel()
	runtimetest.Isolate(t, func(t *testing.T) {
		kubeconfig := startInviter(t)
		startNode(t, "oci", invite(t, kubeconfig)...)
		runLifecycleScripts(t, kubeconfig)
	})
}

func TestReferenceKubelet(t *testing.T) {
	bin := os.Getenv("REFERENCE_BIN")
	if bin == "" {
		t.Skip("run by make test-reference")
	}
	runtimetest.Isolate(t, func(t *testing.T) { runLifecycleScripts(t, kubelettest.Start(t, bin, appArchive(t))) })
}

func appArchive(t *testing.T) []byte {
	return runtimetest.Archive(t, runtimetest.AppImage(t, v1.Config{}), "app:1", "app:2")
}

// startNode runs `up` or `join`, and returns the kubeconfig of a node that has the images app:1 and app:2.
func startNode(t *testing.T, runtime string, command ...string) string {
	env := &testscript.Env{WorkDir: t.TempDir()}
	dir := filepath.Join(env.WorkDir, "cluster")
	env.Setenv("PINNACE_DIR", dir)
	t.Cleanup(func() { finishScript(t, env) })
	up := append(command, "--detach", "--dir", dir, "--runtime", runtime)
	if runtime == "cri" {
		containerd := runtimetest.StartContainerd(t)
		check(t, installCNI(containerd, dir))
		up = append(up, "--container-runtime-endpoint", containerd.Endpoint)
	}
	archive := filepath.Join(env.WorkDir, "app.tar")
	check(t, os.WriteFile(archive, appArchive(t), 0o644))
	check(t, execute(os.Getenv(programVariable), up...))
	check(t, execute(os.Getenv(programVariable), "image", "load", "--dir", dir, archive))
	return filepath.Join(dir, "kubeconfig")
}

// runLifecycleScripts runs the scripts side by side on one node, each in a namespace of its own. $WORK/shared is a
// folder for hostPath volumes.
func runLifecycleScripts(t *testing.T, kubeconfig string) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/lifecycle",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"await": await, "capture": capture, "expand": expand},
		Setup: func(env *testscript.Env) error {
			own := filepath.Join(env.WorkDir, "kubeconfig")
			env.Setenv("KUBECONFIG", own)
			env.Setenv("HOME", env.WorkDir)
			if err := os.MkdirAll(filepath.Join(env.WorkDir, "shared"), 0o755); err != nil {
				return err
			}
			return enterNamespace(kubeconfig, own, strings.TrimPrefix(filepath.Base(env.WorkDir), "script-"))
		},
	})
}

// enterNamespace makes a namespace that is ready for pods, and a copy of a kubeconfig that has it as its default.
func enterNamespace(kubeconfig, copied, namespace string) error {
	config, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return err
	}
	config.Contexts[config.CurrentContext].Namespace = namespace
	if err := clientcmd.WriteToFile(*config, copied); err != nil {
		return err
	}
	flags := []string{"--kubeconfig", copied, "--cache-dir", filepath.Join(filepath.Dir(copied), ".kube", "cache")}
	if err := execute("kubectl", append(flags, "create", "namespace", namespace)...); err != nil {
		return err
	}
	return execute("kubectl", append(flags, "wait", "--for", "create", "serviceaccount/default", "--timeout", "2m")...)
}

func execute(program string, args ...string) error {
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %v: %w\n%s", program, args, err, output)
	}
	return nil
}
