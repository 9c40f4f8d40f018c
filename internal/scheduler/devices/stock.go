package devices

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
)

// stock is the devices that one node can reach. Indexes find them, so its cost does not grow with the cluster.
type stock struct {
	pools     []*resourcev1.ResourceSlice // all slices of their pools, by which the allocator tells that a pool is complete
	reachable []*resourcev1.ResourceSlice
	taken     sets.Set[structured.DeviceID]
}

func poolOf(slice *v1beta1.ResourceSlice) string {
	return poolKey(slice.Spec.Driver, slice.Spec.Pool.Name)
}

var slicesByPool = &client.Index{Keys: func(obj client.Object) []string { return []string{poolOf(obj.(*v1beta1.ResourceSlice))} }}

func selects(selector *corev1.NodeSelector, node *corev1.Node) bool {
	if selector == nil {
		return true
	}
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(selector).Match(node) // validation has seen to the errors
	return matches
}

func reaches(node *corev1.Node, slice *v1beta1.ResourceSlice) bool {
	return (slice.Spec.NodeName == "" || slice.Spec.NodeName == node.Name) && selects(slice.Spec.NodeSelector, node)
}

func (p *Plugin) stockOf(ctx context.Context, node *corev1.Node) (s stock, err error) {
	stored := client.ResourceSlices.On(p.client)
	var pools []string
	for _, key := range []string{node.Name, ""} {
		found, err := stored.Lookup(ctx, client.ResourceSlicesByNode, key)
		if err != nil {
			return s, err
		}
		for _, slice := range found {
			if reaches(node, slice) && !slices.Contains(pools, poolOf(slice)) {
				pools = append(pools, poolOf(slice))
			}
		}
	}
	for _, pool := range pools {
		found, err := stored.Lookup(ctx, slicesByPool, pool)
		if err != nil {
			return s, err
		}
		s.add(node, found)
	}
	s.taken, err = p.ledger.taken(ctx, pools)
	return s, err
}

// add takes the newest generation of a pool.
func (s *stock) add(node *corev1.Node, pool []*v1beta1.ResourceSlice) {
	slices.SortFunc(pool, func(a, b *v1beta1.ResourceSlice) int {
		return cmp.Or(cmp.Compare(b.Spec.Pool.Generation, a.Spec.Pool.Generation), cmp.Compare(a.Name, b.Name))
	})
	for _, slice := range pool {
		if slice.Spec.Pool.Generation < pool[0].Spec.Pool.Generation {
			break
		}
		converted := slice.ToV1()
		if s.pools = append(s.pools, converted); reaches(node, slice) {
			s.reachable = append(s.reachable, converted)
		}
	}
}

// assumeComplete has each pool claim to consist of the slices that are there.
func (s stock) assumeComplete() {
	present := map[string]int64{}
	for _, slice := range s.pools {
		present[poolKey(slice.Spec.Driver, slice.Spec.Pool.Name)]++
	}
	for _, slice := range s.pools {
		slice.Spec.Pool.ResourceSliceCount = present[poolKey(slice.Spec.Driver, slice.Spec.Pool.Name)]
	}
}

// count says how many devices all selectors accept, and how many of those are free. A selector that fails accepts,
// which leaves it to the allocator to report that.
func (s stock) count(ctx context.Context, programs *cel.Cache, selectors []resourcev1.DeviceSelector) (matching, free int64) {
	for _, slice := range s.reachable {
		for _, device := range slice.Spec.Devices {
			if !accepts(ctx, programs, selectors, cel.Device{Driver: slice.Spec.Driver, Attributes: device.Attributes, Capacity: device.Capacity}) {
				continue
			}
			if matching++; !s.taken.Has(structured.MakeDeviceID(slice.Spec.Driver, slice.Spec.Pool.Name, device.Name)) {
				free++
			}
		}
	}
	return matching, free
}

func accepts(ctx context.Context, programs *cel.Cache, selectors []resourcev1.DeviceSelector, device cel.Device) bool {
	for _, selector := range selectors {
		program := programs.GetOrCompile(selector.CEL.Expression)
		if program.Error != nil {
			return true
		}
		if matches, _, err := program.DeviceMatches(ctx, device); !matches {
			return err != nil
		}
	}
	return true
}
