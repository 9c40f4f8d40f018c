// Package scheduler gives pods their nodes.
//
// One loop makes all decisions, against its own view of the cluster, and counts a pod as placed the moment that it
// has chosen a node. The writes that follow (bindings, conditions, evictions) run beside it, many at once, and send
// their outcomes back through its inbox, as subscriptions do their changes. Only the loop touches the view and the
// waiting pods, so neither has a lock.
package scheduler

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/release"
	"github.com/pinnace-k8s/pinnace/internal/scheduler/view"
	"github.com/pinnace-k8s/pinnace/scheduling"
)

const (
	// bindWorkers is large because bindings spend their time waiting for the disk, and those that wait together
	// share one sync.
	bindWorkers     = 128
	reportWorkers   = 8
	evictionWorkers = 16
)

// Config is the scheduler's whole world.
type Config struct {
	Client  client.Interface // used as it is, so it should act as client.SchedulerIdentity
	Queues  *queue.Group
	Clock   clock.PassiveClock // workload time, the same that Queues uses
	Log     *slog.Logger
	Release *release.Release
	// Configuration is the content of a KubeSchedulerConfiguration file. Nil means the default profile alone.
	Configuration *configv1.KubeSchedulerConfiguration
	// Plugins are added to the built-in ones.
	Plugins []scheduling.Definition
}

type scheduler struct {
	Config
	profiles map[string]*profile
	backoff  backoff
	hinting  bool // plugins are asked which changes matter

	turns     *queue.Queue[struct{}]
	binds     *queue.Queue[*binding]
	retries   *queue.Queue[types.UID]
	evictions *queue.Queue[*eviction]
	reporter  *reporter

	mu      sync.Mutex
	inbox   []func(context.Context)
	started bool // all that existed at the start is in the inbox

	// The rest belongs to the loop.
	view         *view.View
	measurer     view.Measurer
	pending      pending
	nominees     map[string][]*candidate // by the node on which room is kept for them
	waitingBinds map[*binding]struct{}
	watched      map[client.Resource]bool
	current      *attempt
	nextNode     int // where the next search begins, so that all nodes get their turn
}

// Start subscribes and returns. All work runs on config.Queues, until ctx ends.
func Start(ctx context.Context, config Config) error {
	s := &scheduler{
		Config: config, view: view.New(), pending: newPending(), reporter: newReporter(config),
		nominees: map[string][]*candidate{}, waitingBinds: map[*binding]struct{}{}, watched: map[client.Resource]bool{},
	}
	s.turns = queue.New(config.Queues, "scheduler", 1, s.loop)
	s.binds = queue.New(config.Queues, "scheduler bindings", bindWorkers, s.bind)
	s.evictions = queue.New(config.Queues, "scheduler evictions", evictionWorkers, s.evictInBackground)
	// Real time, so that a workload clock that stands still does not turn a passing failure into a lasting one.
	s.retries = queue.New(config.Queues.RealTime(), "scheduler retries", 1, s.endBackoff)
	if err := s.configure(ctx); err != nil {
		return fmt.Errorf("scheduler configuration: %w", err)
	}
	if err := s.subscribe(ctx); err != nil {
		return fmt.Errorf("starting the scheduler: %w", err)
	}
	s.mu.Lock()
	s.started = true
	s.mu.Unlock()
	s.turns.Add(struct{}{})
	return nil
}

// send has the loop run a function. It never waits.
func (s *scheduler) send(message func(context.Context)) {
	s.mu.Lock()
	s.inbox = append(s.inbox, message)
	started := s.started
	s.mu.Unlock()
	if started {
		s.turns.Add(struct{}{})
	}
}

// loop empties the inbox before each attempt, so that no decision rests on news that it could have had.
func (s *scheduler) loop(ctx context.Context, _ struct{}) error {
	for ctx.Err() == nil {
		s.mu.Lock()
		messages := s.inbox
		s.inbox = nil
		s.mu.Unlock()
		for _, message := range messages {
			message(ctx)
		}
		c := s.pending.next()
		if c == nil {
			break
		}
		s.consider(ctx, c)
	}
	return nil
}

// shield runs plugin code, and turns its panic into an error that costs only the pod in hand.
func (s *scheduler) shield(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			s.Log.Error("a scheduler plugin panicked", "panic", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("a scheduler plugin panicked: %v", cause)
		}
	}()
	return run()
}
