package devices

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/klog/v2"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/podclaims"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

const (
	// searchLimit bounds the search on one node, which can take exponential time and holds up all other pods.
	searchLimit = 2 * time.Second
	// Until this version a request for all devices is met by none.
	lastMinorWhereAllMayBeNone = 32
	// Until this one only a request for all devices waits for a pool to be complete.
	lastMinorUsingIncompletePools = 32
	// Until this one the configuration of a class does not name the request that it is for.
	lastMinorWithUnscopedClassConfig = 32
)

var errSearchTooLong = errors.New("timed out trying to allocate devices: use fewer requests or constraints, or narrower selectors")

// needs is what one pod asks for.
type needs struct {
	*Plugin
	allocated, unallocated []*v1beta1.ResourceClaim
	classes                classes
}

// classes are those that a pod's requests name.
type classes map[string]*v1beta1.DeviceClass

func (c classes) Get(name string) (*resourcev1.DeviceClass, error) { return classToV1(c[name]), nil }

func (c classes) List() (all []*resourcev1.DeviceClass, _ error) {
	for class := range maps.Values(c) {
		all = append(all, classToV1(class))
	}
	return all, nil
}

// readClaims gives a rejection for claims that cannot be used as they are.
func (p *Plugin) readClaims(ctx context.Context, pod *corev1.Pod) ([]*v1beta1.ResourceClaim, error) {
	if !p.concerns(pod) {
		return nil, nil
	}
	claims, err := podclaims.Read(ctx, pod, p.ledger.claim)
	if err != nil {
		return nil, scheduling.RejectUnresolvable(err.Error())
	}
	for _, claim := range claims {
		if claim.DeletionTimestamp != nil {
			return nil, scheduling.RejectUnresolvable(fmt.Sprintf("resourceclaim %q is being deleted", claim.Name))
		}
	}
	return claims, nil
}

// needsOf returns nil for a pod without claims.
func (p *Plugin) needsOf(ctx context.Context, pod *corev1.Pod) (*needs, error) {
	claims, err := p.readClaims(ctx, pod)
	if len(claims) == 0 {
		return nil, err
	}
	n := &needs{Plugin: p, classes: classes{}}
	for _, claim := range claims {
		if claim.Status.Allocation != nil {
			n.allocated = append(n.allocated, claim)
			continue
		}
		n.unallocated = append(n.unallocated, claim)
		for _, request := range claim.Spec.Devices.Requests {
			if err := n.readClasses(ctx, request); err != nil {
				return nil, err
			}
		}
	}
	return n, nil
}

func (n *needs) readClasses(ctx context.Context, request v1beta1.DeviceRequest) (err error) {
	if request.DeviceClassName == "" && (len(request.FirstAvailable) == 0 || !n.release.Enabled("DRAPrioritizedList")) {
		return scheduling.RejectUnresolvable(fmt.Sprintf("request %s: has subrequests, but the DRAPrioritizedList feature is disabled", request.Name))
	}
	for _, way := range request.Ways() {
		n.classes[way.DeviceClassName], err = client.DeviceClasses.On(n.client).Get(ctx, "", way.DeviceClassName)
		if apierrors.IsNotFound(err) {
			err = scheduling.RejectUnresolvable(fmt.Sprintf("request %s: device class %s does not exist", way.Name, way.DeviceClassName))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// planFor returns all of the pod's claims, with the allocations that they would have on a node.
func (n *needs) planFor(ctx context.Context, node *corev1.Node) ([]*v1beta1.ResourceClaim, *scheduling.Rejection) {
	planned := slices.Clone(n.allocated)
	if len(n.unallocated) > 0 {
		results, err := n.search(ctx, node)
		if err != nil {
			return nil, &scheduling.Rejection{Err: err}
		} else if results == nil {
			return nil, cannotAllocate
		}
		for i, result := range results {
			claim := *n.unallocated[i]
			claim.Status.Allocation = allocationFromV1(result)
			claim.Status.Allocation.Devices.Config = n.configurationOf(&claim)
			planned = append(planned, &claim)
		}
	}
	for _, claim := range n.allocated {
		if !selects(claim.Status.Allocation.NodeSelector, node) {
			return nil, allocatedElsewhere
		}
	}
	return planned, nil
}

// search returns nil if the node lacks the devices.
func (n *needs) search(ctx context.Context, node *corev1.Node) ([]resourcev1.AllocationResult, error) {
	ctx, cancel := context.WithTimeoutCause(klog.NewContext(ctx, klog.Logger{}), searchLimit, errSearchTooLong)
	defer cancel()
	s, err := n.stockOf(ctx, node)
	if err != nil {
		return nil, err
	}
	var claims []*resourcev1.ResourceClaim
	enough := true
	for _, claim := range n.unallocated {
		converted := claimToV1(claim)
		possible, err := n.survey(ctx, s, converted)
		if err != nil {
			return nil, err
		}
		claims, enough = append(claims, converted), enough && possible
	}
	if !enough {
		return nil, nil
	}
	if n.release.Minor() <= lastMinorUsingIncompletePools && !slices.ContainsFunc(n.unallocated, wantsAll) {
		s.assumeComplete()
	}
	// No stored object can use ConsumableCapacity. It selects the library's allocator that tries each set of devices
	// once, rather than in every order. Until 1.31 admin access needs no gate.
	features := structured.Features{
		AdminAccess:     n.release.Enabled("DRAAdminAccess") || !n.release.AtLeast(32),
		PrioritizedList: n.release.Enabled("DRAPrioritizedList"), ConsumableCapacity: true,
	}
	allocator, err := structured.NewAllocator(ctx, features, structured.AllocatedState{AllocatedDevices: s.taken}, n.classes, s.pools, n.programs())
	if err != nil {
		return nil, err
	}
	results, err := allocator.Allocate(ctx, node, claims)
	switch {
	case err == nil, errors.Is(err, structured.ErrFailedAllocationOnNode):
		return results, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, reword(err)
}

func wantsAll(claim *v1beta1.ResourceClaim) bool {
	return slices.ContainsFunc(claim.Spec.Devices.Requests, func(r v1beta1.DeviceRequest) bool { return r.AllocationMode == v1beta1.DeviceAllocationModeAll })
}

// survey counts the devices for each request that takes several, which spares the allocator searches that must fail.
// It changes the claim where the cluster's version has other rules than the allocator.
func (n *needs) survey(ctx context.Context, s stock, claim *resourcev1.ResourceClaim) (possible bool, err error) {
	possible = true
	var total int64
	for _, entry := range claim.Spec.Devices.Requests {
		request := entry.Exactly
		if request == nil {
			continue // the allocator chooses among subrequests
		}
		wanted, all := request.Count, request.AllocationMode == resourcev1.DeviceAllocationModeAll
		if all || wanted > 1 {
			selectors := append(v1beta1.SelectorsToV1(n.classes[request.DeviceClassName].Spec.Selectors), request.Selectors...)
			matching, free := s.count(ctx, n.programs(), selectors)
			if all {
				wanted = matching
			} else if request.AdminAccess == nil || !*request.AdminAccess {
				possible = possible && free >= wanted
			}
		}
		if wanted == 0 && n.release.Minor() <= lastMinorWhereAllMayBeNone {
			request.AllocationMode = resourcev1.DeviceAllocationModeExactCount
		}
		total += min(wanted, 1<<31)
	}
	if total > resourcev1.AllocationResultsMaxSize {
		return false, fmt.Errorf("claim %s/%s: number of requested devices %d exceeds the claim limit of %d",
			claim.Namespace, claim.Name, total, resourcev1.AllocationResultsMaxSize)
	}
	return possible, nil
}

// reword drops what later versions have added to the error of a selector.
func reword(err error) error {
	selector, rest, found := strings.Cut(err.Error(), " on device ")
	if !found {
		return err
	}
	_, cause, _ := strings.Cut(rest, ": ")
	cause, _, _ = strings.Cut(cause, ". consider using CEL optional chaining")
	return errors.New(selector + ": " + cause)
}

// configurationOf copies the configuration of the classes and then of the claim, which takes precedence by coming last.
func (n *needs) configurationOf(claim *v1beta1.ResourceClaim) (all []v1beta1.DeviceAllocationConfiguration) {
	var unchosen []string
	for _, request := range waysOf(claim) {
		if strings.Contains(request.Name, "/") && !slices.ContainsFunc(claim.Status.Allocation.Devices.Results, func(r v1beta1.DeviceRequestAllocationResult) bool { return r.Request == request.Name }) {
			unchosen = append(unchosen, request.Name)
			continue
		}
		var scope []string
		if n.release.Minor() > lastMinorWithUnscopedClassConfig {
			scope = []string{request.Name}
		}
		for _, config := range n.classes[request.DeviceClassName].Spec.Config {
			all = append(all, v1beta1.DeviceAllocationConfiguration{
				Source: v1beta1.AllocationConfigSourceClass, Requests: scope, DeviceConfiguration: config.DeviceConfiguration,
			})
		}
	}
	for _, config := range claim.Spec.Devices.Config {
		if len(config.Requests) > 0 && !slices.ContainsFunc(config.Requests, func(name string) bool { return !slices.Contains(unchosen, name) }) {
			continue
		}
		all = append(all, v1beta1.DeviceAllocationConfiguration{
			Source: v1beta1.AllocationConfigSourceClaim, Requests: config.Requests, DeviceConfiguration: config.DeviceConfiguration,
		})
	}
	return all
}

func waysOf(claim *v1beta1.ResourceClaim) (ways []v1beta1.DeviceSubRequest) {
	for _, request := range claim.Spec.Devices.Requests {
		ways = append(ways, request.Ways()...)
	}
	return ways
}
