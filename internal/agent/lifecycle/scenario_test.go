package lifecycle

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the scenarios with what happens now")

// TestScenarios plays the files in testdata. Each has a pod's spec, and a story in which a line that begins with
// ">" happens to the pod and the lines below it are the node's response and the status that results.
func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var spec corev1.PodSpec
			if err := yaml.UnmarshalStrict(archive.Files[0].Data, &spec); err != nil {
				t.Fatal(err)
			}
			want, got := string(archive.Files[1].Data), ""
			w := newWorld(spec)
			for line := range strings.Lines(want) {
				if command, found := strings.CutPrefix(line, "> "); found {
					w.log = nil
					w.happen(t, strings.Fields(command))
					w.settle(t)
					got += line + strings.Join(append(w.log, w.summary()), "\n") + "\n"
				}
			}
			if *rewrite {
				archive.Files[1].Data = []byte(got)
				if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != want {
				t.Errorf("the story went like this (-rewrite records it):\n%s", got)
			}
		})
	}
}

// world stands in for the agent and the runtime.
type world struct {
	pod        *corev1.Pod
	state      *State
	began, now time.Time
	wakeAt     time.Time
	sandbox    runtime.Sandbox
	containers []runtime.Container
	made       int
	hooks      map[string]Action
	failing    map[string]bool // by container and probe kind, or "pull"
	log        []string
	onAction   func(Action)
}

func newWorld(spec corev1.PodSpec) *world {
	now := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p", Namespace: "ns", UID: "uid"}, Spec: spec}
	return &world{pod: pod, state: New(pod, now), began: now, now: now, hooks: map[string]Action{}, failing: map[string]bool{}}
}

type fataler interface{ Fatalf(string, ...any) }

func (w *world) happen(t fataler, words []string) {
	number := func(i int) int { n, _ := strconv.Atoi(words[i]); return n }
	switch words[0] {
	case "bind":
	case "wait":
		until := w.now.Add(time.Duration(number(1)) * time.Second)
		for !w.wakeAt.IsZero() && !w.wakeAt.After(until) {
			w.now = w.wakeAt
			w.settle(t)
		}
		w.now = until
	case "exit":
		w.exit(words[1], number(2))
	case "fail", "pass":
		w.failing[words[1]+words[2]] = words[0] == "fail"
	case "hook-ends":
		w.state.HookEnded(w.hooks[words[1]], nil)
	case "hook-fails":
		w.state.HookEnded(w.hooks[words[1]], errors.New("hook failed"))
	case "delete":
		w.pod.DeletionTimestamp, w.pod.DeletionGracePeriodSeconds = &metav1.Time{Time: w.now}, new(int64(number(1)))
	case "set-image":
		w.pod.Spec.Containers[0].Image = words[1]
	case "set-condition":
		w.pod.Status.Conditions = append(w.pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodConditionType(words[1]), Status: corev1.ConditionTrue})
	case "suspend":
		w.state.Suspend(w.pod, w.now, time.Duration(number(1))*time.Second)
	case "reboot":
		w.sandbox, w.containers = runtime.Sandbox{}, nil
		fallthrough
	case "restart-agent":
		w.state = New(w.pod, w.now)
		w.state.ObserveSandbox(w.sandbox)
	default:
		t.Fatalf("unknown command %q", words)
	}
}

func (w *world) exit(name string, code int) {
	for i := range w.containers {
		if c := &w.containers[i]; c.Name == name && c.Running {
			c.Running, c.ExitCode, c.FinishedAt = false, code, w.now
		}
	}
}

func (w *world) settle(t fataler) {
	for range 100 {
		w.state.ObserveContainers(w.containers, w.now)
		plan := w.state.Step(w.pod, w.now)
		if len(plan.Actions) == 0 {
			w.wakeAt, w.pod.Status = plan.WakeAt, w.state.Status(w.pod, Node{IP: "10.0.0.1", Runtime: "test"}, w.now)
			return
		}
		for _, action := range plan.Actions {
			if w.onAction != nil {
				w.onAction(action)
			}
			w.perform(action)
		}
	}
	t.Fatalf("the pod never settles:\n%s", strings.Join(w.log, "\n"))
}

func (w *world) note(format string, args ...any) {
	w.log = append(w.log, fmt.Sprintf("%v ", w.now.Sub(w.began))+fmt.Sprintf(format, args...))
}

func (w *world) perform(action Action) {
	m := action.Member
	switch action.Verb {
	case RunSandbox:
		w.made++
		w.note("run sandbox")
		w.sandbox, w.containers = runtime.Sandbox{ID: strconv.Itoa(w.made), Ready: true, IPs: []string{"10.0.0.2"}}, nil
		w.state.ObserveSandbox(w.sandbox)
	case StopSandbox:
		w.note("stop sandbox")
		w.sandbox.Ready = false
		w.state.ObserveSandbox(w.sandbox)
	case Start:
		w.start(action)
	case PostStart:
		w.note("postStart %s", m.Name)
		w.hooks[m.Name] = action
	case PreStop:
		w.note("preStop %s", m.Name)
		w.hooks[m.Name] = action
	case Probe:
		var result ProbeResult
		if w.failing[m.Name+action.Probe.String()] {
			result.Err = errors.New("no")
		}
		if event := w.state.Probed(action, result, w.now); event != nil {
			w.note("%s: %s", event.Reason, event.Message)
		}
	case Stop:
		w.note("signal %s, kill after %v", m.Name, action.Grace)
	case Announce:
		w.note("%s: %s", action.Event.Reason, action.Event.Message)
	}
}

func (w *world) start(action Action) {
	m := action.Member
	switch failing := w.failing[m.Name+"pull"]; {
	case failing && action.MayPull:
		w.note("pull %s", m.Image)
		w.state.Pulling(m)
		w.state.PullEnded(m, errors.New("no such image"), w.now)
	case failing:
		w.state.StartFailed(m, ReasonPullBackOff, "Back-off pulling image", w.now)
	default:
		w.made++
		w.note("start %s, attempt %d", m.Name, action.Attempt)
		w.containers = append(w.containers, runtime.Container{
			ContainerMeta: runtime.ContainerMeta{Name: m.Name, Attempt: action.Attempt, Labels: action.Labels},
			ID:            strconv.Itoa(w.made), SandboxID: w.sandbox.ID, Image: m.Image, Running: true, StartedAt: w.now,
		})
	}
}

// summary gives the phase, the conditions that hold, and each container's state.
func (w *world) summary() string {
	status := w.pod.Status
	words := []string{"=", string(status.Phase), status.Reason}
	for _, c := range status.Conditions {
		if c.Status == corev1.ConditionTrue && (c.Type == corev1.PodInitialized || c.Type == corev1.PodReady) {
			words = append(words, string(c.Type))
		} else if c.Reason == "ReadinessGatesNotReady" {
			words = append(words, "("+c.Message+")")
		}
	}
	for _, c := range Statuses(w.pod) {
		words = append(words, "|", c.Name)
		switch state := c.State; {
		case state.Waiting != nil:
			words = append(words, state.Waiting.Reason, state.Waiting.Message)
		case state.Terminated != nil:
			words = append(words, fmt.Sprint("exited ", state.Terminated.ExitCode))
		case c.Ready:
			words = append(words, "ready")
		default:
			words = append(words, "running")
		}
		if last := c.LastTerminationState.Terminated; last != nil {
			words = append(words, fmt.Sprintf("(restarts %d, last exit %d)", c.RestartCount, last.ExitCode))
		}
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}
