// Package apiserver serves the Kubernetes API over HTTP: it authenticates, authorizes, routes, decodes and encodes.
// What happens to an object is the registry's business.
package apiserver

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/discovery"
	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/registry"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// requestTimeout bounds every request that is not a watch or a stream.
const requestTimeout = time.Minute

// Filter wraps a handler. The request's context holds its RequestInfo.
type Filter func(next http.Handler) http.Handler

// StreamHandler serves a subresource that is no object, such as a pod's log. The path is what follows the
// subresource's name. It returns an error only if it has written nothing.
type StreamHandler func(w http.ResponseWriter, r *http.Request, target registry.Target, path string) error

// Config is what a server is made of.
type Config struct {
	Registry      *registry.Registry
	Release       *release.Release
	Clock         clock.PassiveClock
	Log           *slog.Logger
	Authenticator authenticator.Request
	Authorizer    authorizer.Authorizer
	Discovery     *discovery.Handler
	Computed      []Computed
	// Routes serve further paths. One that ends in a slash also serves all below it.
	Routes map[string]http.Handler
	// Streams are keyed like "pods/log".
	Streams map[string]StreamHandler
	// Checks are what /healthz, /livez and /readyz report.
	Checks []Check
	// Outer filters see every request, Authenticated ones those with a user, and Authorized ones those that are
	// allowed. The first of each list runs first.
	Outer, Authenticated, Authorized []Filter
}

type server struct {
	Config
	watchEvents eventCache
	flushes     flushPacer
}

// New returns the whole API as a handler. Watches and streams end when their request's context does.
func New(config Config) http.Handler {
	s := &server{Config: config}
	var handler http.Handler = http.HandlerFunc(s.route)
	for _, filters := range [][]Filter{s.Authorized, {s.authorize, allowLongRunning}, s.Authenticated, {s.authenticate, s.recoverPanic, s.impersonate}, s.Outer, {s.describe}} {
		for i := len(filters) - 1; i >= 0; i-- {
			handler = filters[i](handler)
		}
	}
	return s.recoverPanic(handler)
}

// describe gives a request its RequestInfo, its deadline and its recipient of warnings.
func (s *server) describe(next http.Handler) http.Handler {
	parser := &request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			growStack(len(r.Method))
		}
		w.Header().Set("Audit-Id", auditID(r))
		w.Header().Set("Cache-Control", "no-cache, private")
		info, err := parser.NewRequestInfo(r)
		if err != nil {
			respond.Error(w, r, apierrors.NewBadRequest(err.Error()))
			return
		}
		ctx := warning.WithWarningRecorder(request.WithRequestInfo(r.Context(), info), &warnings{header: w.Header()})
		if !IsLongRunning(info) {
			timeout, err := timeoutOf(r)
			if err != nil {
				respond.Error(w, r, err)
				return
			}
			if timeout < requestTimeout {
				limitTransfer(w, max(2*timeout, time.Second))
			}
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// growStack makes room for the write path in one step, while there is little to move. Left alone, the stack would be
// copied several times at its deepest.
//
//go:noinline
func growStack(index int) byte {
	var room [20 << 10]byte
	return room[index%len(room)]
}

// IsLongRunning reports whether a request may last as long as its client likes.
func IsLongRunning(info *request.RequestInfo) bool {
	switch info.Subresource {
	case "attach", "exec", "log", "portforward", "proxy":
		return true
	}
	return info.Verb == "watch"
}

func timeoutOf(r *http.Request) (time.Duration, error) {
	if !strings.Contains(r.URL.RawQuery, "timeout=") {
		return requestTimeout, nil
	}
	text := r.URL.Query().Get("timeout")
	timeout, err := time.ParseDuration(text)
	if err != nil && text != "" {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("invalid timeout specified in the request URL - %v", err))
	}
	if timeout <= 0 {
		return requestTimeout, nil
	}
	return min(timeout, requestTimeout), nil
}

func (s *server) recoverPanic(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			cause := recover()
			if cause == nil {
				return
			}
			if cause == http.ErrAbortHandler { //nolint:errorlint // net/http compares it in the same way
				panic(cause)
			}
			s.Log.Error("request panicked", "method", r.Method, "path", r.URL.Path, "panic", cause, "stack", string(debug.Stack()))
			logPanic(r.Context())
			respond.Error(w, r, apierrors.NewInternalError(fmt.Errorf("this request caused a panic; the server's log has the details")))
		}()
		next.ServeHTTP(w, r)
	})
}

func infoOf(r *http.Request) *request.RequestInfo {
	info, _ := request.RequestInfoFrom(r.Context())
	return info
}
