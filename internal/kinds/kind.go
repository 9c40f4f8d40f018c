// Package kinds defines how a kind of API object behaves. Each API group is a subpackage with a file per kind.
// Nothing here does I/O: the registry calls these rules as an object passes through the write path.
package kinds

import (
	"context"
	"net/netip"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Object is an API object with metadata.
type Object = object.Object

// Kind is one served version of a resource. Define makes it from a Spec.
type Kind = Spec[Object]

// Spec describes a kind whose objects have Go type T. Every function is optional.
type Spec[T Object] struct {
	Info

	// New returns an empty object. Nil means a zero T.
	New func() T
	// Default fills in unset fields. It runs after decoding and again before storing, so it must be idempotent.
	Default func(r *release.Release, obj T)
	// Rules govern creates and updates of the resource itself.
	Rules[T]
	// Subresources are further routes that update the same object, such as "status". They serve get, patch and
	// update unless their Verbs say otherwise.
	Subresources map[string]Rules[T]
	// Scale, if set, serves the scale subresource.
	Scale *Scale[T]

	// SpecChanged reports whether an update moves metadata.generation. Nil means that the kind has no generation.
	SpecChanged func(obj, old T) bool
	// Allocate fills in values that are unique in the cluster, such as a node port. It runs before Prepare, and
	// runs again on a fresh copy if another write takes one of its picks first.
	Allocate func(r *Request, obj, old T) error
	// Allocations names the unique values that an object holds. The store commits them with the object.
	Allocations func(obj T) []string
	// GracePeriod gives the seconds that a delete leaves the object in place; requested may be nil. If it is nil
	// itself, the kind has no graceful deletion.
	GracePeriod func(obj T, requested *int64) int64
	// CheckDelete may refuse a delete.
	CheckDelete func(obj T) error
	// BeginDelete changes an object as its deletionTimestamp is first set. A kind that has it is never removed by
	// the first delete.
	BeginDelete func(r *Request, obj T)
	// Held reports whether something besides metadata.finalizers keeps a deleted object in place.
	Held func(obj T) bool

	// Columns are the table's columns. Nil means Name and Created At.
	Columns []Column[T]
	// RowConditions gives the conditions of an object's table row.
	RowConditions func(obj T) []metav1.TableRowCondition
	// Fields are the selectable fields, besides metadata.name and metadata.namespace.
	Fields map[string]func(obj T) string
	// Prune, for a custom resource, drops the fields that its schema lacks and returns their paths.
	Prune func(obj T) (unknown []string, err error)
}

// Info is the part of a kind that does not depend on its Go type.
type Info struct {
	GroupVersion schema.GroupVersion
	Name         string // such as "Pod"
	ListName     string // empty means Name + "List"
	Resource     string // such as "pods"; for an action, the subresource's name
	Singular     string // empty means Name in lower case
	ShortNames   []string
	Categories   []string
	Namespaced   bool
	Deprecation  string // a warning for every request
	RemovedIn    string // for a deprecated kind, such as "1.35"
	DeprecatedIn int    // the minor version from which the two above apply
	// Since and Until, if set, are the first and the last minor version in which the kind has this Go type.
	Since, Until int

	// ValidName checks metadata.name and generateName. Nil means a DNS subdomain.
	ValidName func(name string, prefix bool) []string
	// AnyFinalizer allows finalizers that are neither standard nor qualified by a domain.
	AnyFinalizer bool
	// CreateOnUpdate lets a PUT create a missing object.
	CreateOnUpdate bool
	// RequireVersion refuses an update that has no resourceVersion.
	RequireVersion bool
	// ReturnDeleted answers a completed delete with the object, and not with a Status.
	ReturnDeleted bool
	// OrphanByDefault orphans the dependents of an object that is deleted with no propagation policy.
	OrphanByDefault bool
	// OrphanWarning is the warning for such a delete.
	OrphanWarning string
	// Expires removes objects once they have not been written for the event time to live. Such a kind takes no
	// part in garbage collection.
	Expires bool

	// Transient marks a kind that is answered and never stored, such as a review. Default, Prepare, Validate and
	// admission apply, and then the handler that the cluster gave to the registry.
	Transient bool
	// Actions are transient kinds served as subresources, such as a pod's binding.
	Actions []*Kind
	// Streams are subresources whose requests are passed on, such as a pod's log or exec.
	Streams []Stream

	// Storage is set when objects are stored in another form than they are served in.
	Storage *Storage
	// Custom is set for a custom resource.
	Custom *Custom
}

// Rules are the steps of a write. In each, old is the stored object, which must not be changed, or nil on create.
type Rules[T Object] struct {
	// Verbs are the verbs served. Nil means all that usually apply.
	Verbs []string
	// ReadOnly lists the fields that this route cannot change, such as "status" or "metadata.labels". An update
	// keeps their stored values, and no field manager comes to own them. On create, Prepare clears what it must.
	ReadOnly []string
	// Prepare sets what the server decides, and drops fields whose gate is off.
	Prepare func(r *Request, obj, old T)
	// Validate checks all but the metadata that every kind shares, which the registry checks.
	Validate func(r *Request, obj, old T) field.ErrorList
	// Warn returns warnings about a valid object.
	Warn func(r *Request, obj, old T) []string
}

// Scale maps a kind to autoscaling/v1 Scale.
type Scale[T Object] struct {
	Get         func(obj T) (wanted, current int32, selector string, err error)
	Set         func(obj T, wanted int32) error
	CheckRead   func(obj T) error // optional; may refuse a get of a scale that can still be written
	ReplicasKey []string          // the path of the field that Set writes; nil means spec.replicas
}

// Stream is a subresource that is not an object.
type Stream struct {
	Name  string // such as "exec"
	Kind  string // as discovery lists it, such as "PodExecOptions"
	Verbs []string
}

// Storage converts between a served version and the stored one. The functions must not change their arguments.
type Storage struct {
	Resource schema.GroupResource    // whose objects this kind serves
	Kind     schema.GroupVersionKind // the stored type of a built-in kind
	To       func(obj Object) (Object, error)
	From     func(stored []Object) ([]Object, error)
	// Packed says that the stored form has the served type, with its bulky parts compressed. Subscribers in the
	// process get that form.
	Packed bool
}

// Custom holds what only custom resources need.
type Custom struct {
	// TypeConverter gives the schema for field management.
	TypeConverter func() (managedfields.TypeConverter, error)
	// Schema builds the kind's OpenAPI v3 definition, cut down if asked to what v2 can say.
	Schema func(v2 bool) (*spec.Schema, error)
	// Revision changes whenever the result of Schema does.
	Revision string
	// Versions are all that the definition has. Fields stay owned through a version that is no longer served.
	Versions []*Kind
	// Removed is closed when this definition is replaced or deleted, which ends its watches.
	Removed <-chan struct{}
	// RefuseCreate, if set, is the answer to every create, as while the definition is being deleted.
	RefuseCreate error
}

// Settings are the cluster's choices that rules depend on.
type Settings struct {
	Release      *release.Release
	ServiceCIDRs []netip.Prefix // the primary family first; at most one per family
	NodePorts    utilnet.PortRange
}

// Request is what a rule may know about the write in progress.
type Request struct {
	*Settings
	Context      context.Context
	GroupVersion schema.GroupVersion // as the client asked for it
	User         user.Info
	Now          time.Time
	DryRun       bool
	// Taken reports whether another object holds an allocation.
	Taken func(allocation string) bool
	// Stored lists the stored objects of a resource, for the few rules that look beyond one object.
	Stored func(resource schema.GroupResource) []Object
}

// Enabled reports whether a feature gate is on.
func (r *Request) Enabled(gate string) bool { return r.Release.Enabled(gate) }

// AtLeast reports whether the version is 1.minor or a later one.
func (r *Request) AtLeast(minor int) bool { return r.Release.AtLeast(minor) }

// GroupVersionKind identifies the kind's objects.
func (i *Info) GroupVersionKind() schema.GroupVersionKind { return i.GroupVersion.WithKind(i.Name) }

// GroupVersionResource identifies the kind's route.
func (i *Info) GroupVersionResource() schema.GroupVersionResource {
	return i.GroupVersion.WithResource(i.Resource)
}

// GroupResource identifies the resource in all its versions.
func (i *Info) GroupResource() schema.GroupResource { return i.GroupVersionResource().GroupResource() }

// StoredAs is the resource under which the kind's objects are stored.
func (i *Info) StoredAs() schema.GroupResource {
	if i.Storage != nil {
		return i.Storage.Resource
	}
	return i.GroupResource()
}

// ToStored converts an object to its stored form. The result may be obj itself.
func (i *Info) ToStored(obj Object) (Object, error) {
	if i.Storage == nil {
		return obj, nil
	}
	return i.Storage.To(obj)
}

// FromStored converts a stored object to this version. The result may share memory with it.
func (i *Info) FromStored(stored Object) (Object, error) {
	if i.Storage == nil {
		return stored, nil
	}
	served, err := i.Storage.From([]Object{stored})
	if err != nil {
		return nil, err
	}
	return served[0], nil
}
