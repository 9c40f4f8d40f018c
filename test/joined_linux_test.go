package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/pinnace-k8s/pinnace/internal/reference"
	"github.com/pinnace-k8s/pinnace/internal/reference/kubelettest"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// startInviter starts a server with no node, which a node in the same namespaces can join.
func startInviter(t *testing.T, flags ...string) (kubeconfig string) {
	newLAN(t)
	env := &testscript.Env{WorkDir: t.TempDir()}
	env.Setenv("PINNACE_DIR", env.WorkDir)
	t.Cleanup(func() { finishScript(t, env) })
	check(t, execute(os.Getenv(programVariable), append([]string{"up", "--detach", "--dir", env.WorkDir, "--runtime", "none", "--listen", operatorAddress + ":6443"}, flags...)...))
	return filepath.Join(env.WorkDir, "kubeconfig")
}

// invite returns the arguments with which pinnace joins a cluster.
func invite(t *testing.T, kubeconfig string) []string {
	line, err := exec.Command(os.Getenv(programVariable), "token", "create", "--kubeconfig", kubeconfig).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, line)
	}
	return strings.Fields(string(line))[1:]
}

// TestReferenceKubeletJoins also has Kubernetes sign cluster-info, without which no token would be printed.
func TestReferenceKubeletJoins(t *testing.T) {
	bin := os.Getenv("REFERENCE_BIN")
	if bin == "" {
		t.Skip("run by make test-reference")
	}
	runtimetest.Isolate(t, func(t *testing.T) {
		kubeconfig := startInviter(t, "--controllers=*,-bootstrapsigner")
		programs := &reference.Programs{Bin: bin, Dir: t.TempDir()}
		t.Cleanup(programs.Stop)
		check(t, programs.Start("kube-controller-manager", "--kubeconfig", kubeconfig, "--controllers=bootstrapsigner", "--leader-elect=false", "--secure-port=0"))
		config, err := clientcmd.LoadFromFile(kubeconfig)
		check(t, err)
		token, withToken := invite(t, kubeconfig)[3], filepath.Join(programs.Dir, "bootstrap-kubeconfig")
		config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo] = &clientcmdapi.AuthInfo{Token: token}
		check(t, clientcmd.WriteToFile(*config, withToken))

		kubelettest.Join(t, bin, appArchive(t), withToken, filepath.Join(filepath.Dir(kubeconfig), "pki", "ca.crt"))
		testscript.Run(t, testscript.Params{
			Dir:  "testdata/realkubelet",
			Cmds: map[string]func(*testscript.TestScript, bool, []string){"await": await},
			Setup: func(env *testscript.Env) error {
				env.Vars = append(env.Vars, "KUBECONFIG="+kubeconfig, "HOME="+env.WorkDir)
				return nil
			},
		})
	})
}
