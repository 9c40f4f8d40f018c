//go:build unix

package test

import (
	"bytes"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/reference"
)

// errorLine matches the errors that the real components log. Lost races over the test's own objects are normal
// against any server.
var (
	errorLine = regexp.MustCompile(`(?m)^[EF]\d{4} .*$`)
	lostRace  = regexp.MustCompile(`the object has been modified|not found|because it is being terminated|Precondition failed|content remains|items still remain`)
)

func TestReferenceControllersAndSchedulerRunAgainstPinnace(t *testing.T) {
	programs := &reference.Programs{Bin: os.Getenv("REFERENCE_BIN"), Dir: t.TempDir()}
	if programs.Bin == "" {
		t.Skip("run by make test-reference")
	}
	s := startServer(t, t.TempDir(), "--controllers=", "--sim-nodes=2")
	t.Cleanup(programs.Stop)
	check(t, programs.StartControllers(s.kubeconfig))
	for _, command := range []string{
		"create namespace shop",
		"create deployment web --image=web:1 --replicas=3",
		"expose deployment web --port=80",
		"rollout status deployment/web --timeout=2m",
		"set image deployment/web web=web:2",
		"rollout status deployment/web --timeout=2m",
		"delete deployment web",
		"wait --for=delete pods,replicasets --selector=app=web --timeout=2m",
		"delete namespace shop --timeout=2m",
	} {
		args := append([]string{"--kubeconfig", s.kubeconfig, "--cache-dir", programs.Dir, "--namespace", "shop"}, strings.Fields(command)...)
		if output, err := exec.Command("kubectl", args...).CombinedOutput(); err != nil {
			t.Errorf("kubectl %s: %v\n%s", command, err, output)
			break
		}
	}
	for _, program := range []string{"kube-controller-manager", "kube-scheduler"} {
		log, err := os.ReadFile(programs.Log(program))
		check(t, err)
		for _, line := range errorLine.FindAll(log, -1) {
			if t.Logf("%s: %s", program, line); !lostRace.Match(line) || !bytes.Contains(line, []byte("shop")) {
				t.Fail()
			}
		}
	}
}
