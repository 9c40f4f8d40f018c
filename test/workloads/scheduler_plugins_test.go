package workloads

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/pinnace-k8s/pinnace/examples/schedulerplugin"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

func withPlugin(plugin scheduling.Plugin) cluster.Config {
	build := func(context.Context, json.RawMessage) (scheduling.Plugin, error) { return plugin, nil }
	return cluster.Config{SchedulerPlugins: []scheduling.Definition{{Name: "Test", New: build}}}
}

func schedulerConfigFile(t *testing.T, body string) string {
	path := filepath.Join(t.TempDir(), "scheduler.yaml")
	succeed(t, os.WriteFile(path, []byte("apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"+body), 0o600))
	return path
}

func TestExamplePlugin(t *testing.T) {
	t.Parallel()
	c := startBare(t, cluster.Config{
		SchedulerPlugins: []scheduling.Definition{schedulerplugin.Temperature()},
		SchedulerConfig:  schedulerConfigFile(t, "profiles: [{pluginConfig: [{name: Temperature, args: {maxCelsius: 60}}]}]"),
	})
	heat := func(node string, celsius int) {
		c.patchNode(node, fmt.Sprintf(`{"metadata":{"annotations":{%q:"%d"}}}`, schedulerplugin.Annotation, celsius))
	}
	c.addNode("a", "z", 4)
	c.addNode("b", "z", 4)
	heat("a", 70)
	heat("b", 65)
	c.addPod(podRequesting("first", 100))
	c.wantOutcome("first", "Unschedulable: 0/2 nodes are available: 2 node(s) were too hot. "+
		"preemption: 0/2 nodes are available: 2 Preemption is not helpful for scheduling.")
	heat("b", 20)
	c.wantOutcome("first", "b")
	heat("a", 55)
	c.addPod(podRequesting("second", 100))
	c.wantOutcome("second", "b")
}

// attemptCounter is a gate that is always open, and so sees each attempt.
type attemptCounter struct{ attempts atomic.Int64 }

func (p *attemptCounter) Ready(context.Context, *scheduling.Pod) bool { return p.attempts.Add(1) > 0 }

func TestWaitingPodsAreTriedOnlyWhenThatMayHelp(t *testing.T) {
	t.Parallel()
	counter := &attemptCounter{}
	c := startBare(t, withPlugin(counter))
	c.addNode("a", "z", 2)
	for i := range 6 {
		c.addPod(podRequesting(fmt.Sprint("p", i), 2000))
	}
	c.wantOutcome("p0", "a")
	c.patchNode("a", `{"metadata":{"labels":{"unrelated":"yes"}}}`)
	c.addNode("small", "z", 1)
	c.removePod("p0")
	c.wantOutcome("p1", "a")
	if got := counter.attempts.Load(); got != 7 {
		t.Errorf("%d attempts, want one for each pod, and one for the room that p0 left", got)
	}
}

func TestConfiguredBackOffHoldsARejectedPod(t *testing.T) {
	t.Parallel()
	c := startBare(t, cluster.Config{SchedulerConfig: schedulerConfigFile(t, "podInitialBackoffSeconds: 3600\npodMaxBackoffSeconds: 3600")})
	c.addPod(podRequesting("early", 100))
	<-c.Idle()
	c.addNode("a", "z", 1)
	c.addPod(podRequesting("late", 100))
	c.wantOutcome("late", "a")
	c.wantOutcome("early", "Unschedulable: no nodes available to schedule pods")
}

func TestWithoutHintsAnyChangeBringsAnotherAttempt(t *testing.T) {
	t.Parallel()
	c := startBare(t, cluster.Config{Release: release.Options{FeatureGates: map[string]bool{"SchedulerQueueingHints": false}}})
	c.addNode("a", "z", 1)
	c.addPod(podRequesting("large", 2000))
	<-c.Idle()
	c.addNode("b", "z", 1)
	clustertest.Eventually(t, func() error {
		if got := c.outcome("large"); !strings.Contains(got, "0/2 nodes") {
			return errors.New(got)
		}
		return nil
	})
}

// faultyScorer fails in the way that a pod's name asks for.
type faultyScorer struct{}

func (faultyScorer) Score(_ context.Context, pod *scheduling.Pod, _ []*scheduling.Node, scores []int64) error {
	switch pod.Name {
	case "panics":
		panic("oops")
	case "overshoots":
		scores[0], scores[1] = 101, 101
	}
	return nil
}

func TestFaultyPluginCostsOnlyThePodInHand(t *testing.T) {
	t.Parallel()
	config := withPlugin(faultyScorer{})
	config.Log = slog.New(slog.DiscardHandler)
	c := startBare(t, config)
	c.addNode("a", "z", 1)
	c.addNode("b", "z", 8)
	for _, name := range []string{"panics", "overshoots", "sound"} {
		c.addPod(podRequesting(name, 900))
	}
	c.wantOutcome("panics", "SchedulerError: a scheduler plugin panicked: oops")
	c.wantOutcome("sound", "b")
	if got := c.outcome("overshoots"); !strings.Contains(got, "a score of 101") {
		t.Errorf("got %q", got)
	}
}

// turnstile keeps pods waiting to be bound until it is open.
type turnstile struct {
	open                     atomic.Bool
	reserved, bound, givenUp atomic.Int64
}

func (p *turnstile) Reserve(context.Context, *scheduling.Pod, *scheduling.Node) error {
	p.reserved.Add(1)
	return nil
}

func (p *turnstile) Release(_ context.Context, _ *scheduling.Pod, bound bool) {
	if bound {
		p.bound.Add(1)
	} else {
		p.givenUp.Add(1)
	}
}

func (p *turnstile) PreBind(context.Context, *scheduling.Pod) (time.Duration, error) {
	if p.open.Load() {
		return 0, nil
	}
	return time.Hour, nil
}

func TestWaitingBindingHoldsItsRoomUntilItEnds(t *testing.T) {
	t.Parallel()
	gate, workloadTime := &turnstile{}, clocktesting.NewFakeClock(time.Now())
	config := withPlugin(gate)
	config.Clock, config.SchedulerConfig = workloadTime, schedulerConfigFile(t, "profiles: [{plugins: {postFilter: {disabled: [{name: '*'}]}}}]")
	c := startBare(t, config)
	c.addNode("a", "z", 1)
	for _, name := range []string{"deleted", "late", "lucky"} {
		c.addPod(podRequesting(name, 1000))
	}
	c.wantOutcome("deleted", "")
	c.wantOutcome("late", "Unschedulable: 0/1 nodes are available: 1 Insufficient cpu.")

	c.removePod("deleted")
	<-c.Idle()
	workloadTime.Step(time.Hour)
	clustertest.Eventually(t, func() error {
		if reserved := gate.reserved.Load(); reserved != 3 {
			return fmt.Errorf("%d reservations", reserved)
		}
		return nil
	})
	gate.open.Store(true)
	c.patchNode("a", `{"metadata":{"labels":{"any":"change"}}}`)
	c.wantOutcome("lucky", "a")
	if bound, givenUp := gate.bound.Load(), gate.givenUp.Load(); bound != 1 || givenUp != 2 {
		t.Errorf("%d pods were released as bound and %d as given up, want 1 and 2", bound, givenUp)
	}
}

type noPreemption struct{}

func (noPreemption) MayPreempt(context.Context, *scheduling.Pod) *scheduling.Rejection {
	return scheduling.Reject("not during office hours.")
}

func TestGuardForbidsPreemption(t *testing.T) {
	t.Parallel()
	c := startBare(t, withPlugin(noPreemption{}))
	c.addNode("a", "z", 1)
	c.addPod(podRequesting("low", 1000))
	c.wantOutcome("low", "a")
	high := podRequesting("high", 1000)
	high.Spec.Priority = new(int32(1))
	c.addPod(high)
	c.wantOutcome("high", corev1.PodReasonUnschedulable+": 0/1 nodes are available: 1 Insufficient cpu. preemption: not during office hours.")
}

func TestBadSchedulerConfigurationIsRefused(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		"profile: []":                 `unknown field "profile"`,
		"extenders: [{urlPrefix: x}]": "extenders are not supported",
		"podMaxBackoffSeconds: 0":     "podMaxBackoffSeconds is 0",
		"profiles: [{}, {}]":          "give each profile a name of its own",
		"profiles: [{plugins: {filter: {enabled: [{name: Nope}]}}}]":                                 `there is no plugin "Nope"`,
		"profiles: [{plugins: {score: {enabled: [{name: NodePorts}]}}}]":                             "NodePorts does not extend score",
		"profiles: [{plugins: {multiPoint: {disabled: [{name: '*'}]}}}]":                             "cannot be replaced",
		"profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {strategy: x}}]}]":                `unknown field "strategy"`,
		"profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: X}}}]}]": "use LeastAllocated",
	} {
		c, err := cluster.Start(t.Context(), cluster.Config{SchedulerConfig: schedulerConfigFile(t, body)})
		if err == nil {
			succeed(t, c.Close())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", body, err, want)
		}
	}
}

func TestSchedulerSettingsWithNoEffectAreWarnedOf(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	c := startBare(t, cluster.Config{
		Log:             slog.New(slog.NewTextHandler(&log, nil)),
		SchedulerConfig: schedulerConfigFile(t, "parallelism: 4\nprofiles: [{plugins: {preScore: {disabled: [{name: '*'}]}, filter: {disabled: [{name: Typo}]}}}]"),
	})
	succeed(t, c.Close())
	for _, want := range []string{"setting=parallelism", "preScore is part of score", "plugin=Typo"} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, &log)
		}
	}
}
