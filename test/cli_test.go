//go:build unix

package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestCommandLine runs the scripts that need no containers, and so no root.
func TestCommandLine(t *testing.T) {
	testscript.Run(t, unprivilegedScripts(t, "testdata/cli"))
}

// TestClients runs Helm, an operator and two versions of kubectl, which `make test-clients` builds.
func TestClients(t *testing.T) {
	if os.Getenv("PINNACE_TEST_CLIENTS") == "" {
		t.Skip("run by make test-clients")
	}
	testscript.Run(t, unprivilegedScripts(t, "testdata/clients"))

	t.Run("newest kubectl", func(t *testing.T) {
		params, shadow := unprivilegedScripts(t, ""), t.TempDir()
		newest, err := exec.LookPath("kubectl-newest")
		if err == nil {
			err = os.Symlink(newest, filepath.Join(shadow, "kubectl"))
		}
		if err != nil {
			t.Fatal(err)
		}
		setUp := params.Setup
		params.Files = []string{"testdata/cli/kubectl.txtar", "testdata/kuberc/preferences.txtar"}
		params.Setup = func(env *testscript.Env) error {
			err := setUp(env) // first, since the program's folder has a kubectl too
			env.Setenv("PATH", shadow+":"+env.Getenv("PATH"))
			return err
		}
		testscript.Run(t, params)
	})
}

func unprivilegedScripts(t *testing.T, folder string) testscript.Params {
	return testscript.Params{
		Dir:  folder,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"await": await, "capture": capture, "signal": signalServer},
		Setup: func(env *testscript.Env) error {
			setUpScript(t, env)
			examples, err := filepath.Abs("../examples")
			env.Setenv("EXAMPLES", examples)
			return err
		},
	}
}
