package audit

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	auditinternal "k8s.io/apiserver/pkg/apis/audit"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	kubeaudit "k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/object"
)

// Record gathers what is known of one request. It belongs to the request's goroutine. The methods that handlers
// call do nothing on a nil one.
type Record struct {
	auditor *Auditor
	request authorizer.AttributesRecord
	rule    kubeaudit.RequestAuditConfig
	library *kubeaudit.AuditContext // where authenticators and admission put their annotations
	event   auditv1.Event
}

// Origin says where a request came from.
type Origin struct {
	ID             types.UID
	URI, UserAgent string
	SourceIPs      []string
}

type recordKey struct{}

// unaudited hides a request's record from the writes that the server makes while it serves that request.
type unaudited struct{ context.Context }

func (u unaudited) Value(key any) any {
	switch value := u.Context.Value(key).(type) {
	case *Record, *kubeaudit.AuditContext:
		return nil
	default:
		return value
	}
}

// Begin returns a context with a new record, which logs nothing until Identify is called.
func (a *Auditor) Begin(ctx context.Context, request authorizer.AttributesRecord, origin Origin) (context.Context, *Record) {
	ctx = kubeaudit.WithAuditContext(unaudited{ctx})
	kubeaudit.WithAuditID(ctx, origin.ID)
	r := &Record{auditor: a, request: request, library: kubeaudit.AuditContextFrom(ctx), event: auditv1.Event{
		TypeMeta: metav1.TypeMeta{APIVersion: auditv1.SchemeGroupVersion.String(), Kind: "Event"},
		AuditID:  origin.ID, RequestURI: origin.URI, UserAgent: origin.UserAgent, SourceIPs: origin.SourceIPs,
		Verb: request.Verb, RequestReceivedTimestamp: metav1.NewMicroTime(time.Now()),
	}}
	if request.ResourceRequest {
		r.event.ObjectRef = &auditv1.ObjectReference{
			APIGroup: request.APIGroup, APIVersion: request.APIVersion, Resource: request.Resource, Subresource: request.Subresource,
			Namespace: request.Namespace, Name: request.Name,
		}
	}
	return context.WithValue(ctx, recordKey{}, r), r
}

// From returns the request's record, or nil if there is no audit.
func From(ctx context.Context) *Record {
	r, _ := ctx.Value(recordKey{}).(*Record)
	return r
}

// Identify applies the policy, now that the caller is known. Nil means that authentication failed.
func (r *Record) Identify(caller user.Info) {
	if r == nil {
		return
	}
	r.request.User = caller
	r.rule = r.auditor.policy.EvaluatePolicyRule(r.request)
	r.event.Level = auditv1.Level(r.rule.Level)
	_ = r.library.Init(r.rule, nil) // it fails only the second time
	if caller != nil {
		r.event.User = describeUser(caller)
		r.Log(auditv1.StageRequestReceived)
	}
}

// Identified reports whether the request has a user.
func (r *Record) Identified() bool { return r.request.User != nil }

// Impersonates notes the user that the caller acts as.
func (r *Record) Impersonates(other user.Info) { r.event.ImpersonatedUser = new(describeUser(other)) }

func describeUser(u user.Info) authenticationv1.UserInfo {
	info := authenticationv1.UserInfo{Username: u.GetName(), UID: u.GetUID(), Groups: u.GetGroups(), Extra: map[string]authenticationv1.ExtraValue{}}
	for key, values := range u.GetExtra() {
		info.Extra[key] = values
	}
	return info
}

func (r *Record) logs(level auditinternal.Level) bool {
	return r != nil && r.rule.Level.GreaterOrEqual(level)
}

// Received notes the request's object. It must be called before the write changes that.
func (r *Record) Received(obj runtime.Object, kind schema.GroupVersionKind) {
	if !r.logs(auditinternal.LevelMetadata) {
		return
	}
	if named, ok := obj.(metav1.Object); ok {
		ref := r.event.ObjectRef
		if ref.UID, ref.ResourceVersion = named.GetUID(), named.GetResourceVersion(); ref.Name == "" {
			ref.Name = named.GetName()
		}
	}
	if r.logs(auditinternal.LevelRequest) {
		r.event.RequestObject = r.body(json.Marshal(object.WithKind(obj, kind)))
	}
}

// ReceivedPatch notes a patch in JSON or YAML.
func (r *Record) ReceivedPatch(patch []byte) {
	switch {
	case !r.logs(auditinternal.LevelRequest):
	case json.Valid(patch):
		r.event.RequestObject = r.body(patch, nil)
	default:
		r.event.RequestObject = r.body(yaml.YAMLToJSON(patch))
	}
}

// Answered notes the answer's body. It calls encode, which gives JSON, only if the policy wants that.
func (r *Record) Answered(encode func() ([]byte, error)) {
	if r.logs(auditinternal.LevelRequestResponse) {
		r.event.ResponseObject = r.body(encode())
	}
}

// AnsweredStatus notes an answer that is a Status.
func (r *Record) AnsweredStatus(status *metav1.Status) {
	if !r.logs(auditinternal.LevelMetadata) {
		return
	}
	summary := *status
	summary.TypeMeta = metav1.TypeMeta{}
	r.event.ResponseStatus = &summary
	r.Answered(func() ([]byte, error) {
		return json.Marshal(object.WithKind(status, schema.GroupVersionKind{Version: "v1", Kind: "Status"}))
	})
}

// AnsweredCode notes the answer's HTTP status code.
func (r *Record) AnsweredCode(code int) {
	if r.event.ResponseStatus == nil {
		r.event.ResponseStatus = &metav1.Status{}
	}
	r.event.ResponseStatus.Code = int32(code)
}

// Log writes the record as it stands, unless the policy omits the stage. Nothing follows a panic.
func (r *Record) Log(stage auditv1.Stage) {
	if !r.logs(auditinternal.LevelMetadata) || r.event.Stage == auditv1.StagePanic || slices.Contains(r.rule.OmitStages, auditinternal.Stage(stage)) {
		return
	}
	r.event.Stage, r.event.StageTimestamp, r.event.Annotations = stage, r.event.RequestReceivedTimestamp, r.library.GetEventAnnotations()
	if stage != auditv1.StageRequestReceived {
		r.event.StageTimestamp = metav1.NewMicroTime(time.Now())
	}
	r.auditor.write(&r.event)
}

// body leaves out what cannot be encoded: such a request fails, and its status says why.
func (r *Record) body(data []byte, err error) *runtime.Unknown {
	if err != nil {
		return nil
	}
	if r.rule.OmitManagedFields {
		data = withoutManagedFields(data)
	}
	return &runtime.Unknown{Raw: data, ContentType: runtime.ContentTypeJSON}
}
