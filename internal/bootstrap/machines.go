package bootstrap

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pinnace-k8s/pinnace/internal/auth/bootstraptoken"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/membership"
)

const rolePrefix = "system:pinnace:"

// MachineAccess lets machines join, and lets the server, as the given user, reach their APIs.
func MachineAccess(server string) []Object {
	const certificates = "system:certificates.k8s.io:certificatesigningrequests:"
	joiners, nodes := subject(rbacv1.GroupKind, bootstraptoken.NodeGroup), subject(rbacv1.GroupKind, user.NodesGroup)
	objects := []Object{
		clusterBinding("request-certificates", "system:node-bootstrapper", joiners),
		clusterBinding("approve-joining-nodes", certificates+"nodeclient", joiners),
		clusterBinding("approve-renewals", certificates+"selfnodeclient", nodes),
		clusterBinding("reach-nodes", "system:kubelet-api-admin", subject(rbacv1.UserKind, server)),
		clusterBinding("node-network", rolePrefix+"node-network", nodes),
		nodeNetworkRole(),
	}
	return slices.Concat(objects,
		publicReader("cluster-info", []string{"get"}, []string{bootstraptoken.ClusterInfo}, subject(rbacv1.UserKind, user.Anonymous), joiners),
		publicReader("node-settings", []string{"get", "list", "watch"}, []string{bootstraptoken.ClusterInfo, membership.SettingsName}, nodes),
	)
}

func subject(kind, name string) rbacv1.Subject {
	return rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
}

func clusterBinding(name, role string, to rbacv1.Subject) Object {
	return Object{Resource: client.ClusterRoleBindings.Resource, Wanted: &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: rolePrefix + name},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: client.ClusterRoles.Kind, Name: role}, Subjects: []rbacv1.Subject{to},
	}}
}

// nodeNetworkRole has what kube-proxy, a name server and a network plugin would read under accounts of their own.
func nodeNetworkRole() Object {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: rolePrefix + "node-network"}}
	for _, r := range []client.Resource{
		client.Namespaces.Resource, client.Nodes.Resource, client.Pods.Resource, client.EndpointSlices.Resource, client.NetworkPolicies.Resource,
		client.ClusterTrustBundles.Resource, // A node has these while their API is on, and must hear when it is off.
	} {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{Verbs: []string{"list", "watch"}, APIGroups: []string{r.Group}, Resources: []string{r.Resource}})
	}
	return Object{Resource: client.ClusterRoles.Resource, Wanted: role, Repair: Enforce(func(stored *rbacv1.ClusterRole) { stored.Rules = role.Rules })}
}

// publicReader opens some ConfigMaps of kube-public.
func publicReader(name string, verbs, configMaps []string, readers ...rbacv1.Subject) []Object {
	meta := metav1.ObjectMeta{Namespace: metav1.NamespacePublic, Name: rolePrefix + name}
	return []Object{
		{Resource: client.Roles.Resource, Wanted: &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
			{Verbs: verbs, APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: configMaps},
		}}},
		{Resource: client.RoleBindings.Resource, Wanted: &rbacv1.RoleBinding{
			ObjectMeta: meta, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: client.Roles.Kind, Name: meta.Name}, Subjects: readers,
		}},
	}
}
