// Package fairness is API Priority and Fairness: it sorts requests into priority levels, gives each level a share of
// the server's seats, and queues or refuses what does not fit. It does nothing between requests.
package fairness

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	defaults "k8s.io/apiserver/pkg/apis/flowcontrol/bootstrap"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/util/flowcontrol/fairqueuing"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// Config is what a Limiter is made of.
type Config struct {
	Client client.Interface
	// Seats are shared out among the levels.
	Seats int
	// Count tells how many objects a resource has.
	Count func(schema.GroupVersionResource) int
}

// Limiter is safe for concurrent use.
type Limiter struct {
	config  Config
	metrics metrics
	changes atomic.Int64 // to schemas and levels
	table   atomic.Pointer[table]

	mu        sync.Mutex
	levels    []*level
	borrowing bool // some level wanted more than its own seats when limits were last set
}

// table is the schemas and levels as they were after some number of changes.
type table struct {
	changes  int64
	routes   []route // in matching order
	catchAll route
}

// route leads from a schema to its level.
type route struct {
	schema *flowcontrolv1.FlowSchema
	config *flowcontrolv1.PriorityLevelConfiguration
	level  *level
	widest int
}

// NewLimiter follows the cluster's schemas and levels until ctx ends.
func NewLimiter(ctx context.Context, config Config) (*Limiter, error) {
	l := &Limiter{config: config, metrics: newMetrics()}
	return l, subscribe(ctx, config.Client, func(client.Resource, client.Object) { l.changes.Add(1) })
}

func (l *Limiter) classify(ctx context.Context, caller user.Info, info *request.RequestInfo) *route {
	t := l.currentTable(ctx)
	for i := range t.routes {
		if matches(t.routes[i].schema, caller, info) {
			return &t.routes[i]
		}
	}
	return &t.catchAll
}

// currentTable reflects every write that has returned, since subscribers hear of a write before its writer does.
func (l *Limiter) currentTable(ctx context.Context) *table {
	if t := l.table.Load(); t != nil && t.changes == l.changes.Load() {
		return t
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	t, changes := l.table.Load(), l.changes.Load()
	if t == nil || t.changes != changes {
		t = l.newTable(ctx)
		t.changes = changes
		l.table.Store(t)
	}
	return t
}

func (l *Limiter) newTable(ctx context.Context) *table {
	schemas := listWith(ctx, client.FlowSchemas.On(l.config.Client), defaults.MandatoryFlowSchemas)
	configs := listWith(ctx, client.PriorityLevels.On(l.config.Client), defaults.MandatoryPriorityLevelConfigurations)
	slices.SortFunc(schemas, func(a, b *flowcontrolv1.FlowSchema) int {
		return cmp.Or(cmp.Compare(a.Spec.MatchingPrecedence, b.Spec.MatchingPrecedence), cmp.Compare(a.Name, b.Name))
	})
	l.configureLevels(configs)
	t := &table{}
	for _, schema := range schemas {
		at := slices.IndexFunc(l.levels, func(v *level) bool { return v.queuing.Name == schema.Spec.PriorityLevelConfiguration.Name })
		if at < 0 {
			continue
		}
		r := route{schema: schema, config: configs[at], level: l.levels[at], widest: l.levels[at].widest()}
		if t.routes = append(t.routes, r); schema.Name == flowcontrolv1.FlowSchemaNameCatchAll {
			t.catchAll = r
		}
	}
	return t
}

// listWith adds the mandatory objects that are missing, as they are for a moment after a deletion.
func listWith[T client.Object](ctx context.Context, resource client.Typed[T], mandatory []T) []T {
	objects, _ := resource.List(ctx, "") // a built-in kind is listed from memory
	for _, wanted := range mandatory {
		if !slices.ContainsFunc(objects, func(o T) bool { return o.GetName() == wanted.GetName() }) {
			objects = append(objects, wanted)
		}
	}
	return objects
}

// configureLevels leaves a level for each object, in the same order. One that is dropped drains at its last limit.
func (l *Limiter) configureLevels(configs []*flowcontrolv1.PriorityLevelConfiguration) {
	allShares := 0
	for _, config := range configs {
		shares, _ := sharesOf(config)
		allShares += int(shares)
	}
	levels := make([]*level, len(configs))
	for i, config := range configs {
		levels[i] = &level{flows: map[uint64]int{}}
		if at := slices.IndexFunc(l.levels, func(v *level) bool { return v.queuing.Name == config.Name }); at >= 0 {
			levels[i] = l.levels[at]
		}
		levels[i].configure(config, l.config.Seats, allShares)
	}
	l.levels = levels
	l.setLimits()
}

// enter counts a request toward its level's demand until leave is called. It returns the queues that the request must
// pass, or nil if it has been seated in the level's reserve.
func (l *Limiter) enter(v *level, flow uint64, seats int) (queues fairqueuing.QueueSet, leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addDemand(v, seats)
	reserved := 0
	if v.flows[flow]++; v.flows[flow] == 1 && v.inReserve+seats <= v.reserve() {
		reserved = seats
		v.inReserve += reserved
	} else {
		queues = v.queueSet()
	}
	return queues, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if v.flows[flow]--; v.flows[flow] == 0 {
			delete(v.flows, flow)
		}
		v.inReserve -= reserved
		l.addDemand(v, -seats)
	}
}

func (l *Limiter) addDemand(v *level, seats int) {
	if v.demand += seats; l.borrowing || v.demand > v.nominal {
		l.setLimits()
	}
}

func (l *Limiter) setLimits() {
	shares := make([]share, len(l.levels))
	l.borrowing = false
	for i, v := range l.levels {
		shares[i], l.borrowing = v.share, l.borrowing || v.demand > v.nominal
	}
	for i, limit := range limits(shares) {
		l.levels[i].setLimit(limit)
	}
}
