package access

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/auth/rbac"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
)

const (
	clusterRoles    = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
	clusterBindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
)

func bind(admin caller, role, user string) {
	admin.expect(201, "POST "+clusterBindings, fmt.Sprintf(`{metadata: {generateName: b}, roleRef: {kind: ClusterRole, name: %q}, subjects: [{kind: User, name: %q}]}`, role, user))
}

func as(t *testing.T, c *clustertest.Cluster, user string, groups ...string) caller {
	return callerOf(t, must(c.RESTConfigFor(user, groups...))(t))
}

func stranger(t *testing.T, c *clustertest.Cluster) caller {
	return callerOf(t, rest.AnonymousClientConfig(c.RESTConfig()))
}

func TestEveryRouteIsRefusedButThePublicOnes(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{})
	var root metav1.RootPaths
	must(0, json.Unmarshal([]byte(callerOf(t, c.RESTConfig()).expect(200, "GET /", "")), &root))(t)
	paths := append(root.Paths, "/", "/debug/pprof/heap", "/metrics/slis", "/logs/", "/healthz/ping", "/readyz/ping", "/openapi/v2", "/openapi/v3")
	_, lists, err := c.Clientset.Discovery().ServerGroupsAndResources()
	for _, list := range must(lists, err)(t) {
		for _, r := range list.APIResources {
			prefix := strings.Replace("/apis/"+list.GroupVersion, "/apis/v1", "/api/v1", 1)
			resource, subresource, _ := strings.Cut(r.Name, "/")
			if subresource == "" {
				paths = append(paths, prefix+"/"+resource, prefix+"/watch/"+resource)
			}
			if r.Namespaced {
				prefix += "/namespaces/default"
			}
			paths = append(paths, strings.TrimSuffix(prefix+"/"+resource+"/x/"+subresource, "/"))
		}
	}
	if len(paths) < 200 {
		t.Fatalf("found only %d routes", len(paths))
	}
	nobody, roleless := stranger(t, c), as(t, c, "jo")
	for _, path := range paths {
		for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE"} {
			public := method == "GET" && slices.Contains([]string{"/healthz", "/livez", "/readyz", "/version"}, path)
			discovery := method == "GET" && (strings.HasPrefix(path, "/openapi/") || strings.HasPrefix(path, "/api") && slices.Contains(root.Paths, path))
			aboutSelf := method == "POST" && strings.Contains(path, "/v1/selfsubject")
			if code, _ := nobody.send(method+" "+path, ""); (code != 403) != public {
				t.Errorf("%s %s with no credentials: %d", method, path, code)
			}
			if code, _ := roleless.send(method+" "+path, ""); (code != 403) != (public || discovery || aboutSelf) {
				t.Errorf("%s %s with no roles: %d", method, path, code)
			}
		}
	}
}

func TestRolesHoldAtOnceAndAreAggregated(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{})
	admin, jo := callerOf(t, c.RESTConfig()), as(t, c, "jo")
	jo.expect(403, "GET /api/v1/pods", "")
	bind(admin, "admin", "jo")
	jo.expect(200, "GET /api/v1/pods", "")
	jo.expect(403, "GET /api/v1/nodes", "")
	contains(t, jo.expect(201, "POST /apis/authorization.k8s.io/v1/selfsubjectrulesreviews", "spec: {namespace: default}"), `"pods/exec"`, `"/healthz"`)
	admin.expect(201, "POST "+clusterRoles, `{metadata: {name: more, labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}},
  rules: [{verbs: [list], apiGroups: [""], resources: [nodes]}, {verbs: [create], apiGroups: ["*"], resources: [clusterroles]}, {verbs: [impersonate], apiGroups: [""], resources: [users], resourceNames: [al]}]}`)
	eventually(jo, 200, "GET /api/v1/nodes")
	contains(t, jo.expect(403, "POST "+clusterRoles, `{metadata: {name: all}, aggregationRule: {clusterRoleSelectors: [{}]}}`), "must have cluster-admin privileges")

	jo.expect(200, "GET /api", "", "Impersonate-User: al")
	jo.expect(403, "GET /api", "", "Impersonate-User: root")
	for _, header := range []string{"Impersonate-Group: system:masters", "Impersonate-Uid: 1", "Impersonate-Extra-Scope: all"} {
		contains(t, jo.expect(403, "GET /api", "", "Impersonate-User: al", header), "cannot impersonate")
	}
}

func eventually(c caller, code int, line string, headers ...string) {
	c.t.Helper()
	clustertest.Eventually(c.t, func() error {
		if got, answer := c.send(line, "", headers...); got != code {
			return fmt.Errorf("%s: got %d, want %d: %s", line, got, code, answer)
		}
		return nil
	})
}

func TestDefaultsAreRestoredAtStart(t *testing.T) {
	t.Parallel()
	config := cluster.Config{Dir: datadir.Dir(t.TempDir()), Store: cluster.StoreDisk}
	first := clustertest.Start(t, config)
	admin := callerOf(t, first.RESTConfig())
	const rules = `"rules": [{"verbs": ["get"], "nonResourceURLs": ["/added"]}]`
	admin.expect(200, "PATCH "+clusterRoles+"/system:discovery", "{"+rules+"}")
	admin.expect(200, "PATCH "+clusterRoles+"/system:heapster", `{"metadata": {"annotations": {"rbac.authorization.kubernetes.io/autoupdate": "false"}}, "rules": null}`)
	admin.expect(200, "PATCH "+clusterBindings+"/system:monitoring", `{"subjects": null}`)
	admin.expect(200, "DELETE "+clusterBindings+"/system:basic-user", "")
	untouched := admin.expect(200, "GET "+clusterRoles+"/admin", "")
	must(0, first.Close())(t)

	admin = callerOf(t, clustertest.Start(t, config).RESTConfig())
	contains(t, admin.expect(200, "GET "+clusterRoles+"/system:discovery", ""), "/added", "/openapi")
	contains(t, admin.expect(200, "GET "+clusterRoles+"/system:heapster", ""), `"rules":null`)
	contains(t, admin.expect(200, "GET "+clusterBindings+"/system:monitoring", ""), `"kind":"Group"`)
	admin.expect(200, "GET "+clusterBindings+"/system:basic-user", "")
	contains(t, admin.expect(200, "GET "+clusterRoles+"/admin", ""), untouched)
}

// The defaults are seeded past validation, so this sends them the ordinary way.
func TestDefaultsPassTheWholeWritePath(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{Controllers: []string{}})
	for _, d := range rbac.Defaults(c.Release()) {
		must(0, c.Client().Delete(t.Context(), d.Resource, d.Object.GetNamespace(), d.Object.GetName(), metav1.DeleteOptions{}))(t)
		must(c.Client().Create(t.Context(), d.Resource, d.Object))(t)
	}
}

func TestAMirrorPodMayUseNoObjects(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{SimNodes: 1})
	node := must(c.Clientset.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}))(t).Items[0]
	agent := as(t, c, "system:node:"+node.Name, "system:nodes")
	pod := func(more string) string {
		return fmt.Sprintf(`{metadata: {name: p, annotations: {kubernetes.io/config.mirror: x}, ownerReferences: [{apiVersion: v1, kind: Node, name: %s, uid: %s, controller: true}]},
  spec: {nodeName: %[1]s, containers: [{name: c, image: i}], %[3]s}}`, node.Name, node.UID, more)
	}
	const create = "POST /api/v1/namespaces/default/pods"
	contains(t, agent.expect(403, create, pod("resourceClaims: [{name: a, resourceClaimName: b}]")), "reference resourceclaims")
	contains(t, agent.expect(403, create, pod("volumes: [{name: a, configMap: {name: b}}]")), "reference configmaps")
	agent.expect(201, create, pod(""))
}
