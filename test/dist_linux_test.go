package test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// TestDist installs Pinnace in each way that docs/install.md offers. A script finds the checkout in $SOURCE, and this
// machine's artifacts in $ARCHIVE, $DEB and $IMAGE, all of $VERSION. Its PATH has no pinnace, and a runc that only fails.
func TestDist(t *testing.T) {
	if os.Getenv("PINNACE_TEST_DIST") == "" {
		t.Skip("run by make test-dist")
	}
	isolateEach(t, scriptsIn(t, "testdata/dist"), func(t *testing.T, script string) {
		params := nodeParams(t, script, append(artifactVariables(t), goVariables(t)...))
		setUp := params.Setup
		params.Setup = func(env *testscript.Env) error { return errors.Join(setUp(env), narrowPath(t, env)) }
		params.Cmds["deploy-demo"] = deployDemo
		params.Cmds["boot-debian"] = bootDebian
		testscript.Run(t, params)
	})
}

func artifactVariables(t *testing.T) []string {
	source, err := filepath.Abs("..")
	check(t, err)
	prefix, suffix := source+"/dist/pinnace_", "_"+runtime.GOARCH+".deb"
	packages, _ := filepath.Glob(prefix + "*" + suffix)
	if len(packages) != 1 {
		t.Fatalf("want one package for this machine in dist, found %v: run make dist", packages)
	}
	version := strings.TrimSuffix(strings.TrimPrefix(packages[0], prefix), suffix)
	stem := prefix + version + "_linux_" + runtime.GOARCH
	return []string{
		"SOURCE=" + source, "VERSION=" + version, "ARCH=" + runtime.GOARCH, "RUNC=" + runtimetest.NeedProgram(t, "runc"),
		"DEB=" + packages[0], "ARCHIVE=" + stem + ".tar.gz", "IMAGE=" + stem + ".oci.tar",
	}
}

// goVariables let a script build with this machine's caches, as it has no network.
func goVariables(t *testing.T) []string {
	variables := []string{"GOPROXY=off", "CGO_ENABLED=0"}
	for _, name := range []string{"GOROOT", "GOCACHE", "GOMODCACHE", "GOFLAGS"} {
		value, err := exec.Command("go", "env", name).Output()
		check(t, err)
		variables = append(variables, name+"="+strings.TrimSpace(string(value)))
	}
	return variables
}

func narrowPath(t *testing.T, env *testscript.Env) error {
	tools := filepath.Join(env.WorkDir, "tools")
	env.Setenv("PATH", strings.Join([]string{tools, env.Getenv("GOROOT") + "/bin", "/usr/bin", "/bin"}, ":"))
	return errors.Join(
		os.Mkdir(tools, 0o755),
		os.Symlink(runtimetest.NeedProgram(t, "kubectl"), filepath.Join(tools, "kubectl")),
		os.WriteFile(filepath.Join(tools, "runc"), []byte("#!/bin/sh\necho this is the runc on PATH >&2\nexit 1\n"), 0o755),
		// The checkout may be another user's.
		os.WriteFile(filepath.Join(env.WorkDir, ".gitconfig"), []byte("[safe]\ndirectory = *\n"), 0o644),
	)
}

// deploy-demo applies the demo's workload, whose image must be loaded, and sets $PAGE to a page that it serves.
func deployDemo(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("kubectl", "apply", "-f", ts.Getenv("EXAMPLES")+"/demo/web.yaml"))
	ts.Check(ts.Exec("kubectl", "rollout", "status", "deployment/web", "--timeout=2m"))
	capture(ts, false, []string{"IP", "kubectl", "get", "pods", "-l", "app=web", "-o", "jsonpath={.items[0].status.podIP}"})
	ts.Setenv("PAGE", "http://"+ts.Getenv("IP")+":8080/")
	awaitPage(ts, false, []string{"^Hello from pod web-", ts.Getenv("PAGE")})
}
