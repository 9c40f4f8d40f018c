package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/pinnace-k8s/pinnace/internal/podlife"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

func drawSpec(t *rapid.T) corev1.PodSpec {
	spec := corev1.PodSpec{RestartPolicy: rapid.SampledFrom([]corev1.RestartPolicy{"Always", "OnFailure", "Never"}).Draw(t, "policy")}
	for i, sidecar := range rapid.SliceOfN(rapid.Bool(), 0, 3).Draw(t, "sidecars") {
		c := corev1.Container{Name: fmt.Sprint("init", i)}
		if sidecar {
			c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			c.StartupProbe = &corev1.Probe{PeriodSeconds: 10, FailureThreshold: 2}
		}
		spec.InitContainers = append(spec.InitContainers, c)
	}
	for i := range rapid.IntRange(1, 2).Draw(t, "main containers") {
		spec.Containers = append(spec.Containers, corev1.Container{Name: fmt.Sprint("main", i)})
	}
	return spec
}

func TestAnyHistoryKeepsTheRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(drawSpec(t))
		members := Members(w.pod)
		attempts := map[string]int{}
		w.onAction = func(action Action) {
			if action.Verb == Start {
				checkStart(t, w, action, attempts[action.Member.Name])
				attempts[action.Member.Name]++
			}
		}
		w.settle(t)
		for range rapid.IntRange(0, 30).Draw(t, "length") {
			name := rapid.SampledFrom(members).Draw(t, "container").Name
			command := rapid.SampledFrom([]string{
				"exit " + name + " 0", "exit " + name + " 1", "fail " + name + " Startup", "pass " + name + " Startup",
				"wait 15", "restart-agent", "reboot",
			}).Draw(t, "command")
			before := w.pod.Status.Phase
			w.happen(t, strings.Fields(command))
			w.settle(t)
			if after := w.pod.Status.Phase; before != after && before != corev1.PodPending && (before != corev1.PodRunning || !podlife.Finished(w.pod)) {
				t.Fatalf("the phase went from %s to %s", before, after)
			}
		}

		w.happen(t, []string{"delete", "30"})
		for _, m := range members {
			w.exit(m.Name, 137)
		}
		if w.settle(t); !w.state.Stopped() || !podlife.Finished(w.pod) {
			t.Fatalf("a deleted pod whose containers have exited is %s", w.summary())
		}
	})
}

func checkStart(t *rapid.T, w *world, action Action, earlierRuns int) {
	m := action.Member
	switch {
	case podlife.Finished(w.pod):
		t.Fatalf("%s starts in a finished pod", m.Name)
	case action.Attempt != earlierRuns:
		t.Fatalf("%s starts as attempt %d after %d runs", m.Name, action.Attempt, earlierRuns)
	case earlierRuns > 0 && m.Role != Sidecar && w.pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		t.Fatalf("%s runs twice under restartPolicy Never", m.Name)
	case slices.ContainsFunc(w.containers, func(c runtime.Container) bool { return c.Name == m.Name && c.Running }):
		t.Fatalf("%s starts while it runs", m.Name)
	}
	for _, earlier := range Members(w.pod) {
		if earlier.Name == m.Name {
			return
		}
		hadItsTurn := slices.ContainsFunc(w.containers, func(c runtime.Container) bool {
			return c.Name == earlier.Name && (earlier.Role != Init || !c.Running && c.ExitCode == 0)
		})
		if !hadItsTurn && earlier.Role != Main {
			t.Fatalf("%s starts before %s has had its turn", m.Name, earlier.Name)
		}
	}
}
