// Package plugins holds the scheduler's built-in filters and scores, a file each, under Kubernetes' names.
package plugins

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/internal/scheduler/devices"
	"github.com/pinnace-k8s/pinnace/internal/scheduler/view"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

// Env is what the built-in plugins share.
type Env struct {
	Client  client.Interface
	Release *release.Release
	View    *view.View
	// Announce reports a change that no subscription will. It may be called from any goroutine.
	Announce func(scheduling.Change)
}

// Narrower is a filter that can tell from the pod alone that only a few nodes could pass.
type Narrower interface {
	// Narrow names those nodes, or returns nil if any might pass.
	Narrow(pod *scheduling.Pod) []string
}

// Defaults returns the built-in plugins in the order in which they run, with their weights.
func Defaults(env Env) []scheduling.Definition {
	return []scheduling.Definition{
		{Name: "SchedulingGates", New: Plain(schedulingGates{})},
		{Name: "NodeUnschedulable", New: Plain(nodeUnschedulable{})},
		{Name: "NodeName", New: Plain(nodeName{})},
		{Name: "TaintToleration", Weight: 3, New: Plain(taintToleration{env})},
		{Name: "NodeAffinity", Weight: 2, New: WithArgs(newNodeAffinity)},
		{Name: "NodePorts", New: Plain(nodePorts{})},
		{Name: "NodeResourcesFit", New: WithArgs(env.newResourcesFit)},
		{Name: "VolumeRestrictions", New: Plain(volumeRestrictions{Env: env})},
		{Name: "NodeVolumeLimits", New: Plain(volumeLimits{Env: env})},
		{Name: "VolumeBinding", New: WithArgs(volumeBinding{Env: env, promises: &promises{}}.configured)},
		{Name: "VolumeZone", New: Plain(volumeZone{Env: env})},
		{Name: "PodTopologySpread", Weight: 2, New: WithArgs(env.newTopologySpread)},
		{Name: "InterPodAffinity", Weight: 2, New: WithArgs(env.newPodAffinity)},
		{Name: "DynamicResources", New: Plain(devices.New(env.Client, env.Release, env.Announce))},
		{Name: "NodeResourcesBalancedAllocation", New: WithArgs(newBalancedAllocation)},
		{Name: "ImageLocality", New: Plain(imageLocality{env})},
	}
}

// Constructor is the type of Definition.New.
type Constructor = func(context.Context, json.RawMessage) (scheduling.Plugin, error)

// WithArgs makes the constructor of a plugin whose arguments have type A. Unknown arguments are refused.
func WithArgs[A any](build func(args A) (scheduling.Plugin, error)) Constructor {
	return func(_ context.Context, raw json.RawMessage) (scheduling.Plugin, error) {
		var args A
		if len(raw) > 0 {
			if err := yaml.UnmarshalStrict(raw, &args); err != nil {
				return nil, fmt.Errorf("reading its arguments: %w", err)
			}
		}
		return build(args)
	}
}

// Plain makes the constructor of a plugin that takes no arguments.
func Plain(plugin scheduling.Plugin) Constructor {
	return WithArgs(func(struct{}) (scheduling.Plugin, error) { return plugin, nil })
}

// unless makes a test of a condition that nodes must meet.
func unless(passes func(*scheduling.Node) bool, rejection *scheduling.Rejection) scheduling.NodeTest {
	return func(node *scheduling.Node) *scheduling.Rejection {
		if passes(node) {
			return nil
		}
		return rejection
	}
}

// nodeBeganTo reports whether a change gives us a node that meets a condition, and did not before.
func nodeBeganTo(change scheduling.Change, meets func(*corev1.Node) bool) bool {
	old, node, _ := scheduling.Changed[*corev1.Node](change)
	return node != nil && meets(node) && (old == nil || !meets(old))
}

func nodeAdded(change scheduling.Change) bool {
	old, _, ok := scheduling.Changed[*corev1.Node](change)
	return ok && old == nil
}

// podLeft returns the pod that a change took off its node, if it did.
func podLeft(change scheduling.Change) *corev1.Pod {
	if old, current, _ := scheduling.Changed[*corev1.Pod](change); current == nil {
		return old
	}
	return nil
}

// scaleToBest stretches scores, none of them negative, so that the highest is MaxScore.
func scaleToBest(scores []int64) {
	if best := slices.Max(scores); best > 0 {
		for i := range scores {
			scores[i] = scheduling.MaxScore * scores[i] / best
		}
	}
}
