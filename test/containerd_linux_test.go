package test

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/runtime/cri"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// TestContainerd runs the scripts in testdata/containerd, and some of the built-in runtime's with containerd in its
// place. Each has a containerd of its own at $ENDPOINT, which reads its CNI configuration from $CNI_DIR.
func TestContainerd(t *testing.T) {
	scripts := scriptsIn(t, "testdata/containerd")
	for _, name := range []string{"adoption", "environment", "policy", "services", "streams/ports"} {
		scripts = append(scripts, "testdata/node/"+name+".txtar")
	}
	isolateEach(t, scripts, runOnContainerd)
}

func runOnContainerd(t *testing.T, script string) {
	containerd := runtimetest.StartContainerd(t)
	text, err := os.ReadFile(script)
	check(t, err)
	adapted := filepath.Join(t.TempDir(), filepath.Base(script))
	if strings.HasPrefix(script, "testdata/node/") {
		text = bytes.ReplaceAll(text, []byte("--runtime oci"), []byte("--runtime cri --container-runtime-endpoint $ENDPOINT"))
		text = append([]byte("containerd configure\n"), text...)
	}
	check(t, os.WriteFile(adapted, text, 0o644))
	params := nodeParams(t, adapted, []string{"ENDPOINT=" + containerd.Endpoint, "CNI_DIR=" + containerd.CNIDir, "METHOD=GET"})
	params.Condition = func(name string) (bool, error) {
		if name != "containerd2" {
			return false, fmt.Errorf("unknown condition %s", name)
		}
		version, err := exec.Command("containerd", "--version").Output()
		return bytes.Contains(version, []byte("containerd/v2 ")), err
	}
	// containerd configure | kill | start
	params.Cmds["containerd"] = func(ts *testscript.TestScript, _ bool, args []string) {
		switch args[0] {
		case "configure":
			ts.Check(installCNI(containerd, ts.Getenv("PINNACE_DIR")))
		case "kill":
			containerd.Kill()
		case "start":
			containerd.Start(t)
		default:
			ts.Fatalf("containerd cannot %s", args[0])
		}
	}
	testscript.Run(t, params)
}

// installCNI gives containerd the configuration that the first cluster in these namespaces will ask for.
func installCNI(containerd *runtimetest.Containerd, clusterDir string) error {
	dir, err := datadir.At(clusterDir)
	if err != nil {
		return err
	}
	config := cri.CNIConfig(dir.Node(), netip.MustParsePrefix("10.244.0.0/24"), 1500)
	return os.WriteFile(filepath.Join(containerd.CNIDir, "00-pinnace.conflist"), config, 0o644)
}
