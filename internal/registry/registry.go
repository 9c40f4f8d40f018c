// Package registry is the one way to a cluster's objects. Every write, from HTTP or from a built-in controller,
// passes the same steps: default, track field ownership, mutating admission, prepare, validate, validating
// admission, commit. The user and the recipient of warnings come from the context. Errors are API status errors.
package registry

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/pinnace-k8s/pinnace/internal/fieldowners"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// Config is what a registry is made of. Every field is required.
type Config struct {
	Store    *store.Store
	Settings kinds.Settings
	Clock    clock.PassiveClock
	// Kinds are the built-in kinds. Those that the release does not serve are left out.
	Kinds []*kinds.Kind
	// TypeConverter gives the built-in kinds' schema for field management.
	TypeConverter managedfields.TypeConverter
}

// Registry is safe for concurrent use, once SetAdmission, Answer and Provide are no longer called.
type Registry struct {
	store         *store.Store
	settings      kinds.Settings
	clock         clock.PassiveClock
	typeConverter managedfields.TypeConverter
	admission     admission.Interface
	answerers     map[schema.GroupResource]Answerer
	providers     map[schema.GroupResource]Provider
	templates     *lru.Cache
	owners        *fieldowners.Tracker

	catalog    atomic.Pointer[Catalog]
	catalogMu  sync.Mutex
	known      []*kinds.Kind // of all releases
	builtIn    []*kinds.Kind
	custom     map[string][]*kinds.Kind
	onCatalogs map[*func(*Catalog)]struct{}
}

// New returns a registry that admits everything.
func New(config Config) *Registry {
	r := &Registry{
		store: config.Store, settings: config.Settings, clock: config.Clock, typeConverter: config.TypeConverter,
		admission: admission.NewChainHandler(), templates: lru.New(rememberedTemplates), owners: fieldowners.NewTracker(),
		answerers: map[schema.GroupResource]Answerer{}, providers: map[schema.GroupResource]Provider{},
		known: config.Kinds, builtIn: servedBy(config.Settings.Release, config.Kinds),
		custom: map[string][]*kinds.Kind{}, onCatalogs: map[*func(*Catalog)]struct{}{},
	}
	r.catalog.Store(newCatalog(r.builtIn))
	r.Answer(schema.GroupResource{Resource: "bindings"}, r.bind)
	r.Answer(schema.GroupResource{Resource: "pods/binding"}, r.bind)
	r.Answer(schema.GroupResource{Resource: "pods/eviction"}, r.evict)
	return r
}

// SetAdmission sets the admission chain, which itself reads through the registry and so is made after it.
func (r *Registry) SetAdmission(chain admission.Interface) { r.admission = chain }

// Target is the object, or collection, that a request is about.
type Target struct {
	Kind        *kinds.Kind
	Namespace   string
	Name        string
	Subresource string
}

// BodyKind is the kind that is sent to and returned by the target: its own, Scale, or an action's. It is nil if
// there is no such subresource.
func (t Target) BodyKind() *kinds.Kind {
	if _, own := t.Kind.Subresources[t.Subresource]; own || t.Subresource == "" {
		return t.Kind
	}
	if t.isScale() {
		return ScaleKind
	}
	for _, action := range t.Kind.Actions {
		if action.Resource == t.Subresource {
			return action
		}
	}
	return nil
}

// Verbs are the verbs that the target serves.
func (t Target) Verbs() []string {
	if body := t.BodyKind(); body == nil {
		return nil
	} else if body != t.Kind {
		return body.Verbs
	}
	return t.rules().Verbs
}

func (t Target) isScale() bool { return t.Subresource == "scale" && t.Kind.Scale != nil }

// rules are those that a write of the whole object follows. A scale ends in one under the resource's own.
func (t Target) rules() kinds.Rules[object.Object] {
	if rules, ok := t.Kind.Subresources[t.Subresource]; ok {
		return rules
	}
	return t.Kind.Rules
}

func (t Target) key() store.Key {
	return store.Key{Resource: t.Kind.StoredAs(), Namespace: t.Namespace, Name: t.Name}
}

// Write is a create, update or patch.
type Write struct {
	Target
	DryRun bool
	// Manager is the name under which field ownership is tracked.
	Manager string
	// FieldValidation says what unknown fields lead to: Strict, Ignore, or else a warning.
	FieldValidation string
	// MayCreate is asked before an update or an apply creates the object. Nil allows it.
	MayCreate func() error
}

func (w *Write) dryRunOption() []string {
	if w.DryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

func (r *Registry) ruleRequest(ctx context.Context, kind *kinds.Kind, dryRun bool, self store.Key) *kinds.Request {
	return &kinds.Request{
		Settings: &r.settings, Context: ctx, GroupVersion: kind.GroupVersion, User: userOf(ctx),
		Now: r.clock.Now(), DryRun: dryRun,
		Taken: func(allocation string) bool {
			holder, held := r.store.Holder(allocation)
			return held && holder != self
		},
		Stored: func(resource schema.GroupResource) []object.Object { return r.store.List(resource, "") },
	}
}

func userOf(ctx context.Context) user.Info {
	if info, ok := request.UserFrom(ctx); ok {
		return info
	}
	return &user.DefaultInfo{Name: user.Anonymous, Groups: []string{user.AllUnauthenticated}}
}

func (r *Registry) applyDefaults(kind *kinds.Kind, obj object.Object) {
	if kind.Default != nil {
		kind.Default(r.settings.Release, obj)
	}
}

// Counts returns the number of stored objects of each resource.
func (r *Registry) Counts() map[schema.GroupResource]int { return r.store.Counts() }

// Supports reports whether the target serves a verb.
func (t Target) Supports(verb string) bool { return slices.Contains(t.Verbs(), verb) }
