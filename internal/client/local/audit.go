package local

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/audit"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

// NewAudited is New for a client whose writes, and those of the clients derived from it, are audited.
func NewAudited(r *registry.Registry, identity client.Identity, auditor *audit.Auditor) client.Interface {
	c := New(r, identity).(*localClient)
	c.auditor = auditor
	return c
}

// beginAudit describes a write as the HTTP request that it stands for. The body is an object or a patch.
func (c *localClient) beginAudit(ctx context.Context, verb string, t registry.Target, body any) (context.Context, *audit.Record) {
	version, namespace := t.Kind.GroupVersion, t.Namespace
	uri := path.Join("/apis", version.String())
	if version.Group == "" {
		uri = path.Join("/api", version.Version)
	}
	if namespace != "" {
		uri = path.Join(uri, "namespaces", namespace)
	} else if version.Group == "" && t.Kind.Resource == "namespaces" {
		namespace = t.Name // a namespace is its own, by its path
	}
	uri = path.Join(uri, t.Kind.Resource, t.Name, t.Subresource)
	ctx, record := c.auditor.Begin(ctx, authorizer.AttributesRecord{
		Verb: verb, Path: uri, ResourceRequest: true, APIGroup: version.Group, APIVersion: version.Version,
		Resource: t.Kind.Resource, Subresource: t.Subresource, Namespace: namespace, Name: t.Name,
	}, audit.Origin{ID: uuid.NewUUID(), URI: uri, UserAgent: c.manager})
	record.Identify(c.user)
	switch body := body.(type) {
	case []byte:
		record.ReceivedPatch(body)
	case *metav1.DeleteOptions:
		record.Received(body, metav1.SchemeGroupVersion.WithKind("DeleteOptions"))
	case runtime.Object:
		record.Received(body, t.BodyKind().GroupVersionKind())
	}
	return ctx, record
}

// endAudit logs the outcome of a write, which is what the registry returned.
func endAudit(record *audit.Record, verb string, t registry.Target, outcome any, err error) {
	code := http.StatusOK
	if verb == "create" {
		code = http.StatusCreated
	}
	switch result := outcome.(type) {
	case registry.Result:
		if outcome = result.Object; result.Created {
			code = http.StatusCreated
		}
	case registry.Deletion:
		outcome = result.Object
	}
	if err != nil {
		outcome = respond.Status(err)
	}
	switch answer := outcome.(type) {
	case *metav1.Status:
		code = cmp.Or(int(answer.Code), code)
		record.AnsweredStatus(answer)
	case runtime.Object:
		record.Answered(func() ([]byte, error) { return json.Marshal(object.WithKind(answer, t.BodyKind().GroupVersionKind())) })
	}
	record.AnsweredCode(code)
	record.Log(auditv1.StageResponseComplete)
}
