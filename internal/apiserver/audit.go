package apiserver

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/uuid"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/audit"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

// longestUserAgent bounds what a caller with no credentials can put in the log.
const longestUserAgent = 1024

type impersonatingKey struct{}

// auditID is the one that the client or a proxy gave the request, or else a new one.
func auditID(r *http.Request) string {
	return cmp.Or(r.Header.Get(auditv1.HeaderAuditID), string(uuid.NewUUID()))
}

// Audit makes the server log its requests. It must be called once the authenticator and the authorizer are set.
func (c *Config) Audit(auditor *audit.Auditor) {
	inner := c.Authenticator
	c.Authenticator = authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
		response, ok, err := inner.AuthenticateRequest(r)
		if ok && err == nil {
			audit.From(r.Context()).Identify(response.User)
		} else {
			audit.From(r.Context()).Identify(nil)
		}
		return response, ok, err
	})
	c.Authorizer = audit.Authorizer(c.Authorizer)
	c.Outer = append(c.Outer, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serveAudited(auditor, next, w, r) })
	})
	c.Authenticated = append(c.Authenticated, noteImpersonation)
}

func serveAudited(auditor *audit.Auditor, next http.Handler, w http.ResponseWriter, r *http.Request) {
	origin := audit.Origin{ID: types.UID(w.Header().Get(auditv1.HeaderAuditID)), URI: r.URL.RequestURI(), UserAgent: r.UserAgent()}
	if len(origin.UserAgent) > longestUserAgent {
		origin.UserAgent = origin.UserAgent[:longestUserAgent] + "...TRUNCATED"
	}
	for _, ip := range utilnet.SourceIPs(r) {
		origin.SourceIPs = append(origin.SourceIPs, ip.String())
	}
	ctx, record := auditor.Begin(r.Context(), attributesOf(r), origin)
	if r.Header.Get(authenticationv1.ImpersonateUserHeader) != "" {
		ctx = context.WithValue(ctx, impersonatingKey{}, true) // the header is gone once it has been acted on
	}
	response := respond.Observe(w)
	started := sync.OnceFunc(func() {
		record.AnsweredCode(response.Code)
		record.Log(auditv1.StageResponseStarted)
	})
	long := IsLongRunning(infoOf(r))
	if long {
		response.OnFlush = started
	}
	returned := false
	defer func() {
		if !returned {
			logPanic(ctx)
		}
	}()
	next.ServeHTTP(response, r.WithContext(ctx))
	returned = true

	// Kubernetes logs a failed authentication at this stage alone.
	if long || !record.Identified() {
		started()
	}
	if record.Identified() {
		record.AnsweredCode(response.Code)
		record.Log(auditv1.StageResponseComplete)
	}
}

func noteImpersonation(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if ctx := r.Context(); ctx.Value(impersonatingKey{}) != nil {
			other, _ := request.UserFrom(ctx)
			audit.From(ctx).Impersonates(other)
		}
		next.ServeHTTP(w, r)
	})
}

func logPanic(ctx context.Context) {
	if record := audit.From(ctx); record != nil {
		record.AnsweredStatus(respond.Status(apierrors.NewInternalError(errors.New("the request was aborted by a panic"))))
		record.Log(auditv1.StagePanic)
	}
}

func (c *call) record() *audit.Record { return audit.From(c.r.Context()) }

// auditObject logs an answer in JSON, whatever the client is sent.
func (c *call) auditObject(obj object.Object) {
	c.record().Answered(func() ([]byte, error) {
		inJSON := *c
		inJSON.format = format{mediaType: mediaJSON, as: c.format.as}
		return inJSON.present(obj, true)
	})
}

func (c *call) auditList(list *registry.List, kind schema.GroupVersionKind, custom bool) {
	c.record().Answered(func() ([]byte, error) {
		if as := c.format.as; as.Kind == asTable {
			return format{mediaType: mediaJSON}.encode(c.table(list.Items, list.Meta, true), as)
		}
		var whole bytes.Buffer
		err := writeJSONList(&whole, list, kind, custom)
		return whole.Bytes(), err
	})
}

func (c *call) auditDeleteOptions(options *metav1.DeleteOptions) {
	c.record().Received(options, metav1.SchemeGroupVersion.WithKind("DeleteOptions"))
}
