// Package schedulerplugin is an example of a scheduler plugin. It keeps pods off nodes that run hot, and prefers
// cool ones. Something outside the cluster is expected to keep an annotation on each node up to date:
//
//	kubectl annotate node worker-1 --overwrite example.com/celsius=63
package schedulerplugin

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// Annotation holds a node's temperature, in whole degrees.
const Annotation = "example.com/celsius"

// Temperature returns the plugin. A profile may set its limit with the argument maxCelsius, which is 80 by default.
func Temperature() scheduling.Definition {
	return scheduling.Definition{Name: "Temperature", Weight: 2, New: newTemperature}
}

type temperature struct {
	MaxCelsius int64 `json:"maxCelsius"`
}

// The scheduler finds a plugin's abilities by its methods, so let the compiler check their signatures.
var _ interface {
	scheduling.Filter
	scheduling.Scorer
	scheduling.Hinter
} = temperature{}

func newTemperature(_ context.Context, args json.RawMessage) (scheduling.Plugin, error) {
	plugin := temperature{MaxCelsius: 80}
	if args != nil {
		if err := json.Unmarshal(args, &plugin); err != nil {
			return nil, err
		}
	}
	if plugin.MaxCelsius <= 0 {
		return nil, fmt.Errorf("maxCelsius is %d: it must be above 0", plugin.MaxCelsius)
	}
	return plugin, nil
}

// headroom takes a node with no reading to be at the limit: usable, but the last choice.
func (t temperature) headroom(node *corev1.Node) int64 {
	celsius, err := strconv.ParseInt(node.Annotations[Annotation], 10, 32)
	if err != nil {
		return 0
	}
	return t.MaxCelsius - max(celsius, 0)
}

func (t temperature) Filter(context.Context, *scheduling.Pod, []*scheduling.Node) (scheduling.NodeTest, error) {
	return func(node *scheduling.Node) *scheduling.Rejection {
		if t.headroom(node.Node) < 0 {
			// Unresolvable, because an eviction would not change the reading in time.
			return scheduling.RejectUnresolvable("node(s) were too hot")
		}
		return nil
	}, nil
}

func (t temperature) Score(_ context.Context, _ *scheduling.Pod, nodes []*scheduling.Node, scores []int64) error {
	for i, node := range nodes {
		scores[i] = scheduling.MaxScore * max(t.headroom(node.Node), 0) / t.MaxCelsius
	}
	return nil
}

// Hint has a waiting pod tried again when a node is cool enough, and not for every other change in the cluster.
func (t temperature) Hint(_ context.Context, _ *scheduling.Pod, change scheduling.Change) bool {
	old, node, _ := scheduling.Changed[*corev1.Node](change)
	return node != nil && t.headroom(node) >= 0 && (old == nil || t.headroom(old) < 0)
}
