package test

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
	"github.com/pinnace-k8s/pinnace/internal/runtime/monitor"
	"github.com/pinnace-k8s/pinnace/internal/runtime/runtimetest"
)

// TestNode runs each script in testdata/node on real containers, in namespaces of its own. A script finds
// $KUBECONFIG and $PINNACE_DIR set, and the image app:1 in app.tar. That image's arguments are steps, which
// internal/runtime/runtimetest/testapp lists.
func TestNode(t *testing.T) { runNodeScripts(t, "testdata/node") }

func runNodeScripts(t *testing.T, dir string, variables ...string) {
	isolateEach(t, scriptsIn(t, dir), func(t *testing.T, script string) { testscript.Run(t, nodeParams(t, script, variables)) })
}

func scriptsIn(t *testing.T, dir string) []string {
	scripts, err := filepath.Glob(dir + "/*.txtar")
	if err != nil || len(scripts) == 0 {
		t.Fatalf("no scripts in %s: %v", dir, err)
	}
	return scripts
}

// isolateEach runs the scripts side by side, each in namespaces of its own.
func isolateEach(t *testing.T, scripts []string, run func(t *testing.T, script string)) {
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txtar"), func(t *testing.T) {
			t.Parallel()
			runtimetest.Isolate(t, func(t *testing.T) { run(t, script) })
		})
	}
}

func nodeParams(t *testing.T, script string, variables []string) testscript.Params {
	image := runtimetest.AppImage(t, v1.Config{})
	examples, err := filepath.Abs("../examples")
	if err != nil {
		t.Fatal(err)
	}
	var guest visitor
	return testscript.Params{
		Files: []string{script},
		Setup: func(env *testscript.Env) error {
			setUpScript(t, env)
			env.Vars = append(env.Vars, variables...)
			env.Setenv("EXAMPLES", examples)
			return os.WriteFile(filepath.Join(env.WorkDir, "app.tar"), runtimetest.Archive(t, image, "app:1"), 0o644)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"await": await, "attempt": attempt, "capture": capture, "expand": expand, "fetch": fetch, "signal": signalServer, "leftovers": leftovers,
			"upgrade-with-kills": upgradeWithKills,
			"kill-monitor":       killMonitor, "noise": noise, "channels": channels, "messages": messages, "methods": methods, "terminal": new(terminal).command,
			"await-page": awaitPage, "keep-fetching": guest.start, "stop-fetching": guest.finish, "example-image": exampleImage,
			"host-resolver": hostResolver, "flush-rules": flushRules, "crowd": crowd, "churn": churn, "inventory": inventory,
			// registry serves the image as $REGISTRY/private:1 to the user "me" with the password "secret",
			// slowly until the file "hurry" exists.
			"registry": func(ts *testscript.TestScript, _ bool, _ []string) {
				address := runtimetest.Registry(t, trickleUntil(ts.MkAbs("hurry")), requireLogin)
				runtimetest.Push(t, address+"/private:1", image, remote.WithAuth(&authn.Basic{Username: "me", Password: "secret"}))
				ts.Setenv("REGISTRY", address)
			},
		},
	}
}

func requireLogin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func trickleUntil(file string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, r)
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			for chunk := range slices.Chunk(answer.Body.Bytes(), 4096) {
				if _, err := w.Write(chunk); err != nil || http.NewResponseController(w).Flush() != nil {
					return
				}
				if _, err := os.Stat(file); err != nil && len(chunk) == 4096 {
					time.Sleep(100 * time.Millisecond)
				}
			}
		})
	}
}

// expand FILE [VARIABLE] replaces $WORK, or another of the script's variables, in a file.
func expand(ts *testscript.TestScript, _ bool, args []string) {
	variable := "WORK"
	if len(args) > 1 {
		variable = args[1]
	}
	text := strings.ReplaceAll(ts.ReadFile(args[0]), "$"+variable, ts.Getenv(variable))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o644))
}

// fetch URL prints a page.
func fetch(ts *testscript.TestScript, _ bool, args []string) {
	response, err := newVisit().Get(args[0])
	ts.Check(err)
	defer response.Body.Close()
	_, err = io.Copy(ts.Stdout(), response.Body)
	ts.Check(err)
}

// kill-monitor kills the monitor of the cluster's only pod.
func killMonitor(ts *testscript.TestScript, _ bool, _ []string) {
	monitors := monitor.Find(filepath.Join(datadir.Dir(ts.Getenv("PINNACE_DIR")).Node(), "runtime", "sandboxes"))
	if len(monitors) != 1 {
		ts.Fatalf("want one monitor, found %v", monitors)
	}
	for _, pid := range monitors {
		ts.Check(syscall.Kill(pid, syscall.SIGKILL))
	}
}

// attempt COMMAND... is for a command that may be ended by what it sets off, as an exec is by its container's exit.
// The script must go on to check the effect.
func attempt(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[0], args[1:]...); err != nil {
		ts.Logf("%v", err)
	}
}
