package plugins

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// resourcesFit keeps nodes from being overcommitted, and ranks them by how full the pod would leave them.
type resourcesFit struct {
	Env
	args    configv1.NodeResourcesFitArgs
	scored  []configv1.ResourceSpec
	rate    func(used, allocatable int64) int64
	byShape bool
}

func (env Env) newResourcesFit(args configv1.NodeResourcesFitArgs) (scheduling.Plugin, error) {
	strategy := cmp.Or(args.ScoringStrategy, &configv1.ScoringStrategy{})
	scored, err := scoredResources(strategy.Resources)
	if err != nil {
		return nil, err
	}
	p := &resourcesFit{Env: env, args: args, scored: scored}
	switch strategy.Type {
	case configv1.LeastAllocated, "":
		p.rate = func(used, allocatable int64) int64 { return (allocatable - used) * scheduling.MaxScore / allocatable }
	case configv1.MostAllocated:
		p.rate = func(used, allocatable int64) int64 { return used * scheduling.MaxScore / allocatable }
	case configv1.RequestedToCapacityRatio:
		shape := cmp.Or(strategy.RequestedToCapacityRatio, &configv1.RequestedToCapacityRatioParam{}).Shape
		p.rate = func(used, allocatable int64) int64 { return along(shape, used*100/allocatable) }
		p.byShape, err = true, checkShape(shape)
	default:
		err = fmt.Errorf("scoringStrategy.type %q is unknown: use LeastAllocated, MostAllocated or RequestedToCapacityRatio", strategy.Type)
	}
	return p, err
}

func scoredResources(specs []configv1.ResourceSpec) ([]configv1.ResourceSpec, error) {
	if len(specs) == 0 {
		specs = []configv1.ResourceSpec{{Name: "cpu"}, {Name: "memory"}}
	}
	for i, spec := range specs {
		if spec.Weight < 0 || spec.Weight > 100 {
			return nil, fmt.Errorf("the weight of resource %q is %d: it must be from 1 to 100", spec.Name, spec.Weight)
		}
		specs[i].Weight = max(spec.Weight, 1)
	}
	return specs, nil
}

// maxShapeScore is the top of the scale in which a shape is written.
const maxShapeScore = 10

func checkShape(shape []configv1.UtilizationShapePoint) error {
	if len(shape) == 0 {
		return errors.New("scoringStrategy.requestedToCapacityRatio.shape needs at least one point")
	}
	previous := int32(-1)
	for i, point := range shape {
		if point.Utilization <= previous || point.Utilization > 100 || point.Score < 0 || point.Score > maxShapeScore {
			return fmt.Errorf("shape[%d] is out of range: utilization must rise from 0 to 100, and a score be from 0 to %d", i, maxShapeScore)
		}
		previous = point.Utilization
	}
	return nil
}

// along reads the score for a percentage off the line through a shape's points.
func along(shape []configv1.UtilizationShapePoint, percent int64) int64 {
	point := func(i int) (x, y int64) {
		return int64(shape[i].Utilization), int64(shape[i].Score) * scheduling.MaxScore / maxShapeScore
	}
	x0, y0 := point(0)
	for i := 1; i < len(shape) && percent > x0; i++ {
		x1, y1 := point(i)
		if percent <= x1 {
			return y0 + (y1-y0)*(percent-x0)/(x1-x0)
		}
		x0, y0 = x1, y1
	}
	return y0
}

func (p *resourcesFit) Filter(_ context.Context, pod *scheduling.Pod, _ []*scheduling.Node) (scheduling.NodeTest, error) {
	return func(node *scheduling.Node) *scheduling.Rejection {
		if reasons := p.shortages(&pod.Requests, node); reasons != nil {
			return scheduling.Reject(reasons...)
		}
		return nil
	}, nil
}

func (p *resourcesFit) shortages(wanted *scheduling.Resources, node *scheduling.Node) (reasons []string) {
	has, used := &node.Allocatable, &node.Requested
	check := func(amount, free int64, reason string) {
		if amount > 0 && amount > free {
			reasons = append(reasons, reason)
		}
	}
	check(wanted.Pods, has.Pods-used.Pods, "Too many pods")
	check(wanted.MilliCPU, has.MilliCPU-used.MilliCPU, "Insufficient cpu")
	check(wanted.Memory, has.Memory-used.Memory, "Insufficient memory")
	check(wanted.EphemeralStorage, has.EphemeralStorage-used.EphemeralStorage, "Insufficient ephemeral-storage")
	for name, amount := range wanted.Other {
		if !p.ignores(string(name)) {
			check(amount, has.Other[name]-used.Other[name], "Insufficient "+string(name))
		}
	}
	return reasons
}

func (p *resourcesFit) ignores(name string) bool {
	group, _, extended := strings.Cut(name, "/")
	return extended && (slices.Contains(p.args.IgnoredResources, name) || slices.Contains(p.args.IgnoredResourceGroups, group))
}

// usage gives what would be used of a resource with the pod added, up to what there is. It reports false if the
// resource must not sway the score: the node has none, or it is a special one that the pod does not ask for.
func usage(name corev1.ResourceName, pod, placed, has *scheduling.Resources) (used, allocatable int64, counts bool) {
	wanted, allocatable := pod.Get(name), has.Get(name)
	common := name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage
	return min(wanted+placed.Get(name), allocatable), allocatable, allocatable > 0 && (common || wanted > 0)
}

func (p *resourcesFit) Score(_ context.Context, pod *scheduling.Pod, nodes []*scheduling.Node, scores []int64) error {
	for i, node := range nodes {
		var sum, weights int64
		for _, spec := range p.scored {
			used, allocatable, counts := usage(corev1.ResourceName(spec.Name), &pod.Load, &node.Load, &node.Allocatable)
			if !counts {
				continue
			}
			if rating := p.rate(used, allocatable); rating > 0 || !p.byShape {
				sum, weights = sum+rating*spec.Weight, weights+spec.Weight
			}
		}
		switch {
		case weights == 0:
		case p.byShape:
			scores[i] = int64(math.Round(float64(sum) / float64(weights)))
		default:
			scores[i] = sum / weights
		}
	}
	return nil
}

// Hint looks at the node as it is now, so that room for one pod does not cost an attempt for each that waits.
func (p *resourcesFit) Hint(_ context.Context, pod *scheduling.Pod, change scheduling.Change) bool {
	var node *scheduling.Node
	if old, current, _ := scheduling.Changed[*corev1.Node](change); current != nil && (old == nil || !sameAllocatable(old, current)) {
		node = p.View.Node(current.Name)
	} else if old, current, _ := scheduling.Changed[*corev1.Pod](change); old != nil && !beganToTerminate(old, current) {
		node = p.View.Node(old.Spec.NodeName)
	}
	if node == nil {
		return false
	}
	evictable := func(other *scheduling.Pod) bool { return other.Priority() < pod.Priority() }
	return p.shortages(&pod.Requests, node) == nil || p.View.HasPodBelow(pod.Priority()) && slices.ContainsFunc(node.Pods, evictable)
}

func sameAllocatable(a, b *corev1.Node) bool {
	return maps.EqualFunc(a.Status.Allocatable, b.Status.Allocatable, resource.Quantity.Equal)
}

// beganToTerminate is true of a pod that still holds its room.
func beganToTerminate(old, current *corev1.Pod) bool {
	return current != nil && old.DeletionTimestamp == nil && current.DeletionTimestamp != nil
}
