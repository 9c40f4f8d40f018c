package plugins

import (
	"context"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/pinnace-k8s/pinnace/scheduling"
)

// balancedAllocation prefers nodes whose resources would be used in equal parts.
type balancedAllocation struct {
	resources []configv1.ResourceSpec
}

func newBalancedAllocation(args configv1.NodeResourcesBalancedAllocationArgs) (scheduling.Plugin, error) {
	resources, err := scoredResources(args.Resources)
	for _, spec := range resources {
		if spec.Weight != 1 {
			return nil, fmt.Errorf("the weight of resource %q is %d: it must be 1", spec.Name, spec.Weight)
		}
	}
	return balancedAllocation{resources}, err
}

func (p balancedAllocation) Score(_ context.Context, pod *scheduling.Pod, nodes []*scheduling.Node, scores []int64) error {
	var parts []float64
	for i, node := range nodes {
		parts = parts[:0]
		for _, spec := range p.resources {
			if used, allocatable, counts := usage(corev1.ResourceName(spec.Name), &pod.Requests, &node.Requested, &node.Allocatable); counts {
				parts = append(parts, float64(used)/float64(allocatable))
			}
		}
		scores[i] = int64((1 - standardDeviation(parts)) * scheduling.MaxScore)
	}
	return nil
}

func standardDeviation(values []float64) float64 {
	if len(values) == 2 {
		return math.Abs(values[0]-values[1]) / 2
	}
	var mean, variance float64
	for _, value := range values {
		mean += value / float64(len(values))
	}
	for _, value := range values {
		variance += (value - mean) * (value - mean) / float64(len(values))
	}
	return math.Sqrt(variance)
}
