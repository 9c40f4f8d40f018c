//go:build unix

package test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pinnace-k8s/pinnace/internal/datadir"
)

// setUpScript points $PINNACE_DIR and $KUBECONFIG into the script's folder, and puts the program on its PATH.
func setUpScript(t *testing.T, env *testscript.Env) {
	dir := filepath.Join(env.WorkDir, "cluster")
	env.Setenv("PINNACE_DIR", dir)
	env.Setenv("KUBECONFIG", filepath.Join(dir, "kubeconfig"))
	env.Setenv("HOME", env.WorkDir)
	env.Setenv("PATH", filepath.Dir(os.Getenv(programVariable))+":"+env.Getenv("PATH"))
	env.Defer(func() { finishScript(t, env) })
}

// finishScript stops the cluster, so that no mount keeps the script's folder from being removed.
func finishScript(t *testing.T, env *testscript.Env) {
	down := exec.Command(os.Getenv(programVariable), "down", "--dir", env.Getenv("PINNACE_DIR"))
	if output, err := down.CombinedOutput(); err != nil {
		t.Errorf("pinnace down: %v\n%s", err, output)
	}
	log, _ := os.ReadFile(filepath.Join(env.Getenv("PINNACE_DIR"), "pinnace.log"))
	expected, _ := os.ReadFile(filepath.Join(env.WorkDir, "expected-errors")) // a script's pattern for those that it provokes
	for line := range bytes.Lines(log) {
		provoked := len(expected) > 0 && regexp.MustCompile(strings.TrimSpace(string(expected))).Match(line)
		if bytes.Contains(line, []byte("level=ERROR")) && !provoked {
			t.Errorf("the server logged an error: %s", line)
		}
	}
	t.Logf("server log:\n%s", log)
}

// eventually fails the script if check has not held within a generous time. It asks ever more rarely, since each kubectl
// takes CPU from what is waited for.
func eventually(ts *testscript.TestScript, check func() error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	var last error
	pauses := wait.Backoff{Duration: 50 * time.Millisecond, Factor: 1.5, Steps: 10, Cap: 750 * time.Millisecond}
	err := pauses.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	if err != nil {
		ts.Fatalf("still: %v", last)
	}
}

// await PATTERN COMMAND... repeats a command until its output matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	eventually(ts, func() error {
		if err := ts.Exec(args[1], args[2:]...); err != nil {
			return err
		}
		if !pattern.MatchString(ts.ReadFile("stdout")) {
			return fmt.Errorf("no match for %q", args[0])
		}
		return nil
	})
}

// capture NAME COMMAND... sets a variable to a command's output, which must not be empty.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec(args[1], args[2:]...))
	value := strings.TrimSpace(ts.ReadFile("stdout"))
	if value == "" {
		ts.Fatalf("nothing to capture")
	}
	ts.Setenv(args[0], value)
}

// signal KILL|TERM|INT signals the server, and waits until it has ended.
func signalServer(ts *testscript.TestScript, _ bool, args []string) {
	dir := datadir.Dir(ts.Getenv("PINNACE_DIR"))
	pid, err := strconv.Atoi(strings.TrimSpace(ts.ReadFile(dir.PID())))
	ts.Check(err)
	ts.Check(syscall.Kill(pid, unix.SignalNum("SIG"+args[0])))
	eventually(ts, func() error {
		unlock, err := dir.Lock()
		if err != nil {
			return err
		}
		return unlock()
	})
}
