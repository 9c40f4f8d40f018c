// Package faults makes the API misbehave on purpose, for tests of its clients.
package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
)

// ExemptUser is hit by no fault, so that a report on the cluster can be made while some are in force.
const ExemptUser = "system:pinnace:reporter"

var verbs = []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}

// Fault says which requests for resources go wrong, and how. An empty selector matches all.
type Fault struct {
	Verbs           []string
	Resource        schema.GroupResource
	Subresource     string // used only with Resource, and then empty means the resource itself
	Namespace, Name string
	User            string

	Times int // zero means no limit
	Delay time.Duration
	Code  int // zero means that the request goes on
}

func (f *Fault) check() error {
	for _, verb := range f.Verbs {
		if !slices.Contains(verbs, verb) {
			return fmt.Errorf("%q is not a verb: choose from %v", verb, verbs)
		}
	}
	switch {
	case f.Code == 0 && f.Delay == 0:
		return errors.New("the fault does nothing: give it a Code, a Delay or both")
	case f.Code != 0 && (f.Code < 400 || f.Code > 599):
		return fmt.Errorf("%d is not the code of an error: choose from 400 to 599", f.Code)
	case f.Times < 0 || f.Delay < 0:
		return errors.New("Times and Delay cannot be negative")
	}
	return nil
}

func (f *Fault) matches(info *request.RequestInfo, user string) bool {
	is := func(wanted, actual string) bool { return wanted == "" || wanted == actual }
	return (len(f.Verbs) == 0 || slices.Contains(f.Verbs, info.Verb)) &&
		(f.Resource.Empty() || f.Resource == resourceOf(info) && f.Subresource == info.Subresource) &&
		is(f.Namespace, info.Namespace) && is(f.Name, info.Name) && is(f.User, user) && user != ExemptUser
}

func resourceOf(info *request.RequestInfo) schema.GroupResource {
	return schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
}

type injection struct {
	Fault
	hits int
}

// Injector holds the faults in force. The zero value has none.
type Injector struct {
	mu         sync.Mutex
	injections []*injection
	watches    map[*http.Request]context.CancelFunc
}

// Inject puts a fault in force until remove is called, which returns how many requests it has hit. Of several that
// match a request, the earliest applies.
func (in *Injector) Inject(fault Fault) (remove func() int, err error) {
	if err := fault.check(); err != nil {
		return nil, err
	}
	added := &injection{Fault: fault}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.injections = append(in.injections, added)
	return func() int {
		in.mu.Lock()
		defer in.mu.Unlock()
		in.injections = slices.DeleteFunc(in.injections, func(other *injection) bool { return other == added })
		return added.hits
	}, nil
}

// DropWatches ends all open watches, and returns their number.
func (in *Injector) DropWatches() int {
	in.mu.Lock()
	defer in.mu.Unlock()
	dropped := len(in.watches)
	for _, end := range in.watches {
		end()
	}
	clear(in.watches)
	return dropped
}

// Filter applies the faults to authorized requests.
func (in *Injector) Filter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, _ := request.RequestInfoFrom(r.Context())
		if fault := in.take(r.Context(), info); fault != nil {
			if err := fault.strike(r.Context(), info); err != nil {
				respond.Error(w, r, err)
				return
			}
		}
		if info.Verb == "watch" {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer in.track(r, cancel)()
			r = r.WithContext(ctx)
		}
		next.ServeHTTP(w, r)
	})
}

func (in *Injector) track(watch *http.Request, end context.CancelFunc) (forget func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.watches == nil {
		in.watches = map[*http.Request]context.CancelFunc{}
	}
	in.watches[watch] = end
	return func() {
		in.mu.Lock()
		defer in.mu.Unlock()
		delete(in.watches, watch)
	}
}

func (in *Injector) take(ctx context.Context, info *request.RequestInfo) *Fault {
	user, _ := request.UserFrom(ctx)
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, candidate := range in.injections {
		if spent := candidate.Times > 0 && candidate.hits == candidate.Times; !spent && info.IsResourceRequest && candidate.matches(info, user.GetName()) {
			candidate.hits++
			return &candidate.Fault
		}
	}
	return nil
}

// strike waits out the delay, and returns the error that a real server would give with the fault's code.
func (f *Fault) strike(ctx context.Context, info *request.RequestInfo) error {
	const cause = "a fault was injected"
	select {
	case <-time.After(f.Delay):
	case <-ctx.Done():
		return apierrors.NewTimeoutError(cause, 0)
	}
	switch f.Code {
	case 0:
		return nil
	case http.StatusConflict:
		return apierrors.NewConflict(resourceOf(info), info.Name, errors.New(cause))
	case http.StatusGone:
		return apierrors.NewResourceExpired(cause)
	}
	status := apierrors.NewGenericServerResponse(f.Code, info.Verb, resourceOf(info), info.Name, cause, 0, false).ErrStatus
	status.Message = http.StatusText(f.Code) + ": " + cause
	return &apierrors.StatusError{ErrStatus: status}
}
