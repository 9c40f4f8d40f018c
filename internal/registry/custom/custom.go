// Package custom keeps the registry's custom kinds in step with the CustomResourceDefinitions. Names are given out
// and kinds served as part of the definition's own commit, so a client never has to wait for them. Only the status,
// and the clean-up after a delete, follow from a queue.
package custom

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/apiextensions"
	"github.com/pinnace-k8s/pinnace/internal/kinds/apiextensions/customresource"
	"github.com/pinnace-k8s/pinnace/internal/kinds/builtin"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/queue"
	"github.com/pinnace-k8s/pinnace/internal/registry"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const workers = 4

// Config is what Start needs. Every field but StandIns is required.
type Config struct {
	Registry *registry.Registry
	Release  *release.Release
	Clock    clock.PassiveClock
	// Services finds a conversion webhook that is named by its Service.
	Services webhook.ServiceResolver
	StandIns []StandIn
}

type server struct {
	Config
	kind     *kinds.Kind // CustomResourceDefinition
	builtIn  map[schema.GroupResource]bool
	webhooks func() (*conversion.CRConverterFactory, error)

	mu      sync.Mutex
	entries map[string]*entry
	queue   *queue.Queue[string] // nil until this server first leads
	loaded  bool                 // false while the stored definitions are being reported

	standInsRemoved map[string]chan struct{} // of those that are served
}

// entry is a definition and what has been decided about it.
type entry struct {
	definition *apiextensions.Definition // in its stored form
	verdict

	servedAs      servedState
	storage       *kinds.Kind // nil until established
	removed       chan struct{}
	stopFollowing context.CancelFunc // set during clean-up
}

// servedState is all that the kinds of a definition depend on.
type servedState struct {
	generation  int64
	names       apiextensionsv1.CustomResourceDefinitionNames
	terminating bool
}

// Start serves the stored definitions before it returns, and follows them until ctx ends. Their status is written
// and their clean-up done on the queues that lead is given, which only one server may do at a time.
func Start(ctx context.Context, config Config) (lead func(*queue.Group)) {
	kind := config.Registry.Catalog().ByResource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"))
	if kind == nil { // --runtime-config has turned them off
		return func(*queue.Group) {}
	}
	s := &server{Config: config, kind: kind, builtIn: map[schema.GroupResource]bool{}, entries: map[string]*entry{}}
	for _, kind := range builtin.Kinds() {
		s.builtIn[kind.GroupResource()] = true
	}
	s.webhooks = sync.OnceValues(func() (*conversion.CRConverterFactory, error) {
		return conversion.NewCRConverterFactory(config.Services, nil)
	})
	s.standInsRemoved = map[string]chan struct{}{}
	for _, standIn := range s.StandIns {
		s.withdraw(standIn.Definition.Name)
	}
	s.Registry.Subscribe(ctx, kind, s.observe)

	// No name can be given out before all that were given earlier are known. Those that are not on record yet go out in
	// the order in which the servers that were running have seen the definitions.
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loaded = true
	for _, e := range slices.SortedFunc(maps.Values(s.entries), byRevision) {
		s.decide(e)
	}
	return s.lead
}

func byRevision(a, b *entry) int {
	x, y := a.definition.ResourceVersion, b.definition.ResourceVersion
	return cmp.Or(cmp.Compare(len(x), len(y)), cmp.Compare(x, y))
}

func (s *server) lead(queues *queue.Group) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = queue.New(queues, "CustomResourceDefinition", workers, s.sync)
	for name, e := range s.entries {
		if e.stopFollowing != nil { // of an earlier term
			e.stopFollowing()
			e.stopFollowing = nil
		}
		s.queue.Add(name)
	}
}

func (s *server) observe(old, current object.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current == nil {
		s.forget(s.entries[old.GetName()])
		return
	}
	d := current.(*apiextensions.Definition)
	e := s.entries[d.Name]
	if e == nil {
		e = &entry{verdict: recordedVerdict(d)}
		s.entries[d.Name] = e
	}
	e.definition = d
	if s.loaded && s.decide(e) {
		s.offerNames(d.Spec.Group)
	}
}

func (s *server) forget(e *entry) {
	delete(s.entries, e.definition.Name)
	if e.stopFollowing != nil {
		e.stopFollowing()
	}
	if e.storage != nil {
		s.withdraw(e.definition.Name)
		close(e.removed)
	}
	s.offerNames(e.definition.Spec.Group)
}

// offerNames lets the definitions of a group that wait for a name try again.
func (s *server) offerNames(group string) {
	for freed := true; freed; {
		freed = false
		for _, name := range slices.Sorted(maps.Keys(s.entries)) {
			if e := s.entries[name]; e.definition.Spec.Group == group && e.conflict != nil {
				freed = s.decide(e) || freed
			}
		}
	}
}

// decide gives a definition the names that it can have, and serves it if it is established. It reports whether the
// names have changed, which may have freed some.
func (s *server) decide(e *entry) (renamed bool) {
	before := e.names
	e.verdict = judge(e.definition, e.verdict, s.takenBesides(e))
	state := servedState{e.definition.Generation, e.names, e.definition.DeletionTimestamp != nil}
	if e.established && !reflect.DeepEqual(state, e.servedAs) {
		s.serve(e, state)
	}
	if s.queue != nil {
		s.queue.Add(e.definition.Name)
	}
	return !reflect.DeepEqual(before, e.names)
}

func (s *server) takenBesides(e *entry) takenNames {
	group := e.definition.Spec.Group
	taken := takenNames{resources: map[string]bool{}, kinds: map[string]bool{}}
	for _, other := range s.entries {
		if other != e && other.definition.Spec.Group == group {
			taken.add(other.names)
		}
	}
	// Its objects would share their place in the store with the built-in ones.
	if plural := e.definition.Spec.Names.Plural; s.builtIn[schema.GroupResource{Group: group, Resource: plural}] {
		taken.resources[plural] = true
	}
	return taken
}

func (s *server) serve(e *entry, state servedState) {
	d, replaced := e.definition, e.removed
	// Watches go on while a definition terminates, to see its objects go.
	if state.generation == e.servedAs.generation && reflect.DeepEqual(state.names, e.servedAs.names) {
		replaced = nil
	} else {
		e.removed = make(chan struct{})
	}
	var served []*kinds.Kind
	served, e.storage = customresource.Kinds(customresource.Config{
		Release: s.Release, Definition: d, Names: e.names, Removed: e.removed,
		Webhook: sync.OnceValues(func() (runtime.ObjectConvertor, error) { return s.webhookOf(d) }),
	})
	e.servedAs = state
	s.Registry.SetCustomKinds(d.Name, served)
	s.dismissStandIn(d.Name)
	if replaced != nil {
		close(replaced)
	}
}

func (s *server) webhookOf(d *apiextensions.Definition) (runtime.ObjectConvertor, error) {
	factory, err := s.webhooks()
	if err != nil {
		return nil, err
	}
	copying, _, err := factory.NewConverter(d)
	return copying, err
}
