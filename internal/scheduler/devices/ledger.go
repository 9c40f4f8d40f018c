package devices

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/podclaims"
)

// ledger knows which devices are taken: by the allocation of a stored claim, or by a promise. Only the scheduler's
// loop makes promises, and a promise outlasts every write that is made for it. So whoever reads the promises first
// and the claims second misses no device.
type ledger struct {
	claims client.Typed[*v1beta1.ResourceClaim]
	// lapsed is told of a promise that has ended without being kept.
	lapsed func(*v1beta1.ResourceClaim)

	mu      sync.Mutex
	byPod   map[types.UID][]*promise
	byClaim map[types.UID]*promise
	byPool  map[string]sets.Set[*promise]
}

// promise is the allocation with which pods on their way to a node will use a claim.
type promise struct {
	claim   *v1beta1.ResourceClaim // with that allocation
	holders int                    // pods, and writes in progress
	writing sync.Mutex             // spares the pods that share the claim each other's conflicts
}

func poolKey(driver, pool string) string { return driver + "/" + pool }

func poolsOf(claim *v1beta1.ResourceClaim) (pools []string) {
	for _, device := range podclaims.Exclusive(claim.Status.Allocation) {
		if pool := poolKey(device.Driver, device.Pool); !slices.Contains(pools, pool) {
			pools = append(pools, pool)
		}
	}
	return pools
}

var claimsByPool = &client.Index{Keys: func(obj client.Object) []string { return poolsOf(obj.(*v1beta1.ResourceClaim)) }}

func idOf(device v1beta1.DeviceRequestAllocationResult) structured.DeviceID {
	return structured.MakeDeviceID(device.Driver, device.Pool, device.Device)
}

// taken returns a set that has all taken devices of some pools.
func (l *ledger) taken(ctx context.Context, pools []string) (sets.Set[structured.DeviceID], error) {
	var holders []*v1beta1.ResourceClaim
	l.mu.Lock()
	for _, pool := range pools {
		for p := range l.byPool[pool] {
			holders = append(holders, p.claim)
		}
	}
	l.mu.Unlock()
	for _, pool := range pools {
		stored, err := l.claims.Lookup(ctx, claimsByPool, pool)
		if err != nil {
			return nil, err
		}
		holders = append(holders, stored...)
	}
	taken := sets.New[structured.DeviceID]()
	for _, claim := range holders {
		for _, device := range podclaims.Exclusive(claim.Status.Allocation) {
			taken.Insert(idOf(device))
		}
	}
	return taken, nil
}

// claim reads a claim as it will be once its promise is kept.
func (l *ledger) claim(ctx context.Context, namespace, name string) (*v1beta1.ResourceClaim, error) {
	l.mu.Lock() // so that no promise is kept and forgotten between the two reads
	defer l.mu.Unlock()
	claim, err := l.claims.Get(ctx, namespace, name)
	if err != nil || l.byClaim[claim.UID] == nil {
		return claim, err
	}
	promised := *claim
	promised.Status.Allocation = l.byClaim[claim.UID].claim.Status.Allocation
	return &promised, nil
}

func (l *ledger) promised(claim types.UID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byClaim[claim] != nil
}

// promise takes the devices of allocated claims for a pod.
func (l *ledger) promise(pod types.UID, claims []*v1beta1.ResourceClaim) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, claim := range claims {
		p := l.byClaim[claim.UID]
		if p == nil {
			p = &promise{claim: claim}
			l.byClaim[claim.UID] = p
			for _, pool := range poolsOf(claim) {
				if l.byPool[pool] == nil {
					l.byPool[pool] = sets.New[*promise]()
				}
				l.byPool[pool].Insert(p)
			}
		}
		p.holders++
		l.byPod[pod] = append(l.byPod[pod], p)
	}
}

// borrow returns a pod's promises, which last at least until they are given to drop.
func (l *ledger) borrow(pod types.UID) []*promise {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.byPod[pod] {
		p.holders++
	}
	return l.byPod[pod]
}

func (l *ledger) forget(ctx context.Context, pod types.UID) {
	l.mu.Lock()
	promises := l.byPod[pod]
	delete(l.byPod, pod)
	l.mu.Unlock()
	l.drop(ctx, promises)
}

func (l *ledger) drop(ctx context.Context, promises []*promise) {
	for _, p := range promises {
		if !l.dropOne(p) {
			continue
		}
		stored, err := l.claims.Get(ctx, p.claim.Namespace, p.claim.Name)
		if err != nil || stored.UID != p.claim.UID || !sameDevices(stored, p.claim) {
			l.lapsed(p.claim)
		}
	}
}

func (l *ledger) dropOne(p *promise) (ended bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.holders--; p.holders > 0 {
		return false
	}
	delete(l.byClaim, p.claim.UID)
	for _, pool := range poolsOf(p.claim) {
		if l.byPool[pool].Delete(p).Len() == 0 {
			delete(l.byPool, pool)
		}
	}
	return true
}

// sameDevices reports whether two claims are allocated, and alike.
func sameDevices(a, b *v1beta1.ResourceClaim) bool {
	return a.Status.Allocation != nil && b.Status.Allocation != nil &&
		slices.EqualFunc(a.Status.Allocation.Devices.Results, b.Status.Allocation.Devices.Results,
			func(x, y v1beta1.DeviceRequestAllocationResult) bool { return idOf(x) == idOf(y) })
}
