// Package node lets a node's agent reach its own objects and those that its pods need. What it may write into them
// is the business of the NodeRestriction admission plugin.
package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pinnace-k8s/pinnace/internal/auth/rbac"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// UserPrefix precedes a node's name in its user name.
const UserPrefix = "system:node:"

// Name returns the node that a user is, if it is one.
func Name(who user.Info) (name string, isNode bool) {
	name, isNode = strings.CutPrefix(who.GetName(), UserPrefix)
	return name, isNode && slices.Contains(who.GetGroups(), user.NodesGroup)
}

// Authorizer never denies: it leaves what it does not allow to the next one.
type Authorizer struct {
	Client  client.Interface
	Release *release.Release
	// Role gives the rules of the default role system:node. They decide for the resources that need no closer look.
	Role func() []rbacv1.PolicyRule
}

// Authorize says, as its reason, why a node's request is not allowed.
func (z Authorizer) Authorize(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	name, isNode := Name(a.GetUser())
	if !isNode {
		return authorizer.DecisionNoOpinion, "", nil
	}
	if name == "" {
		return authorizer.DecisionNoOpinion, fmt.Sprintf("unknown node for user %q", a.GetUser().GetName()), nil
	}
	r := request{Attributes: a, client: z.Client, node: name, selectors: z.Release.Enabled("AuthorizeNodeWithSelectors")}
	refusal, examined := r.examine(ctx)
	if refusal == "" && (examined || rbac.Allows(z.Role(), a)) {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, refusal, nil
}

// Rules cannot list a node's rights.
func (Authorizer) Rules(_ context.Context, who user.Info, _ string) ([]rbacv1.PolicyRule, error) {
	if _, isNode := Name(who); isNode {
		return nil, errors.New("node authorizer does not support user rule resolution")
	}
	return nil, nil
}

// request is one by a node. Its methods return the reason to refuse it, or "".
type request struct {
	authorizer.Attributes
	client    client.Interface
	node      string
	selectors bool
}

func (r request) is(verbs ...string) bool { return slices.Contains(verbs, r.GetVerb()) }

func (r request) examine(ctx context.Context) (refusal string, examined bool) {
	if !r.IsResourceRequest() {
		return "", false
	}
	switch (schema.GroupResource{Group: r.GetAPIGroup(), Resource: r.GetResource()}) {
	case client.Secrets.GroupResource(), client.ConfigMaps.GroupResource():
		return r.read(ctx), true
	case client.PersistentVolumeClaims.GroupResource():
		if r.GetSubresource() == "status" {
			return r.writeStatus(ctx), true
		}
		return r.get(ctx), true
	case client.PersistentVolumes.GroupResource(), client.VolumeAttachments.GroupResource(), schema.GroupResource{Group: "resource.k8s.io", Resource: "resourceclaims"}:
		return r.get(ctx), true
	case client.ServiceAccounts.GroupResource():
		return r.token(ctx), true
	case client.Leases.GroupResource():
		return r.lease(), true
	case client.CSINodes.GroupResource():
		return r.namesake("CSINode"), true
	case schema.GroupResource{Group: "resource.k8s.io", Resource: "resourceslices"}:
		return r.slice(ctx), true
	case client.Nodes.GroupResource():
		if r.reads() {
			return r.ownNode(), true
		}
	case client.Pods.GroupResource():
		if r.reads() {
			return r.ownPods(ctx), true
		}
	}
	return "", false
}

func (r request) reads() bool {
	return r.selectors && r.GetSubresource() == "" && r.is("get", "list", "watch")
}

func (r request) named(ctx context.Context) string {
	switch {
	case r.GetName() == "":
		return "No Object name found"
	case !r.related(ctx):
		return fmt.Sprintf("no relationship found between node '%s' and this object", r.node)
	}
	return ""
}

func (r request) read(ctx context.Context) string {
	switch {
	case !r.is("get", "list", "watch"):
		return "can only read resources of this type"
	case r.GetSubresource() != "":
		return "cannot read subresource"
	case r.GetNamespace() == "":
		return "can only read namespaced object of this type"
	}
	return r.named(ctx)
}

func (r request) get(ctx context.Context) string {
	switch {
	case !r.is("get"):
		return "can only get individual resources of this type"
	case r.GetSubresource() != "":
		return "cannot get subresource"
	}
	return r.named(ctx)
}

func (r request) writeStatus(ctx context.Context) string {
	if !r.is("update", "patch") {
		return "can only get/update/patch this type"
	}
	return r.named(ctx)
}

func (r request) token(ctx context.Context) string {
	switch {
	case !r.is("create") || r.GetName() == "":
		return "can only create tokens for individual service accounts"
	case r.GetSubresource() != "token":
		return "can only create token subresource of serviceaccount"
	}
	return r.named(ctx)
}

func (r request) lease() string {
	if r.is(singleVerbs...) && r.GetNamespace() != corev1.NamespaceNodeLease {
		return fmt.Sprintf("can only access leases in the %q system namespace", corev1.NamespaceNodeLease)
	}
	return r.namesake("node lease")
}

var singleVerbs = []string{"get", "create", "update", "patch", "delete"}

// namesake is for an object that has the node's name, which a create does not state.
func (r request) namesake(what string) string {
	switch {
	case !r.is(singleVerbs...):
		return "can only get, create, update, patch, or delete a " + what
	case r.GetSubresource() != "":
		return "cannot authorize " + what + " subresources"
	case !r.is("create") && r.GetName() != r.node:
		return "can only access " + what + " with the same name as the requesting node"
	}
	return ""
}

func (r request) slice(ctx context.Context) string {
	switch {
	case r.GetSubresource() != "":
		return "cannot authorize ResourceSlice subresources"
	case r.is("create"):
		return ""
	case r.is(singleVerbs...):
		return r.named(ctx)
	case !r.is("watch", "list", "deletecollection"):
		return "only the following verbs are allowed for a ResourceSlice: get, watch, list, create, update, patch, delete, deletecollection"
	case r.selectors && !r.selectsOwn():
		return "can only list/watch/deletecollection resourceslices with nodeName field selector"
	}
	return ""
}

func (r request) ownNode() string {
	switch r.GetName() {
	case r.node:
		return ""
	case "":
		return fmt.Sprintf("node '%s' cannot read all nodes, only its own Node object", r.node)
	}
	return fmt.Sprintf("node '%s' cannot read '%s', only its own Node object", r.node, r.GetName())
}

func (r request) ownPods(ctx context.Context) string {
	switch {
	case !r.is("get") && r.selectsOwn():
		return ""
	case r.is("get") || r.GetName() != "":
		return r.named(ctx)
	}
	return "can only list/watch pods with spec.nodeName field selector"
}

func (r request) selectsOwn() bool {
	requirements, _ := r.GetFieldSelector()
	return slices.Contains(requirements, fields.Requirement{Field: "spec.nodeName", Operator: selection.Equals, Value: r.node})
}
