package why_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pinnace-k8s/pinnace"
	"github.com/pinnace-k8s/pinnace/internal/why"
	"github.com/pinnace-k8s/pinnace/pinnacetest"
)

var directivePattern = regexp.MustCompile(`(?m)^# (\w+): (.*)$`)

// brokenCluster applies a case's manifests, and carries out its steps in order.
func brokenCluster(t *testing.T, text []byte) (*pinnace.Cluster, map[string][]string) {
	path := filepath.Join(t.TempDir(), "case.yaml")
	check(t, os.WriteFile(path, text, 0o600))
	cluster := pinnacetest.Start(t, pinnace.Config{SimNodes: 3, SimGPUs: []pinnace.SimGPUs{{Model: "H100", Memory: "80Gi", Nodes: []string{"sim-0"}}}, Manifests: []string{path}})
	check(t, cluster.Advance(t.Context(), time.Minute))
	directives := map[string][]string{}
	for _, match := range directivePattern.FindAllStringSubmatch(string(text), -1) {
		switch name, value := match[1], match[2]; name {
		case "delete":
			check(t, kubernetes.NewForConfigOrDie(cluster.RESTConfig()).RESTClient().Delete().RequestURI(value).Do(t.Context()).Error())
		case "fail":
			check(t, cluster.FailNode(t.Context(), value))
		default:
			directives[name] = append(directives[name], value)
		}
	}
	check(t, cluster.Settle(t.Context()))
	return cluster, directives
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func reasonsOf(f *why.Finding) (reasons []string) {
	for _, cause := range f.Causes {
		reasons = append(reasons, cause.Reason)
	}
	for _, next := range f.WaitsFor {
		reasons = append(reasons, reasonsOf(next)...)
	}
	return reasons
}

func TestTheTrueCauseIsNamedAndNoOther(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/broken.txtar")
	check(t, err)
	for _, file := range archive.Files {
		t.Run(file.Name, func(t *testing.T) {
			t.Parallel()
			cluster, directives := brokenCluster(t, file.Data)
			kind, name, _ := strings.Cut(directives["ask"][0], "/")
			e, err := why.Explain(t.Context(), cluster.RESTConfig(), why.Question{Type: kind, Namespace: "default", Name: name})
			check(t, err)
			t.Log("\n", e)
			want := strings.Fields(strings.Join(directives["reasons"], " "))
			if got := reasonsOf(&e.Finding); !slices.Equal(got, want) || e.OK != (len(want) == 0) || e.OK == (len(e.Fixes) > 0) {
				t.Errorf("got the reasons %v, OK %t and %d fixes; want the reasons %v", got, e.OK, len(e.Fixes), want)
			}
			for _, pattern := range directives["says"] {
				if !regexp.MustCompile(pattern).MatchString(e.String()) {
					t.Errorf("it does not say %q", pattern)
				}
			}
		})
	}
}

const needsSecret = `
apiVersion: v1
kind: Pod
metadata: {name: web}
spec: {containers: [{name: app, image: app, envFrom: [{secretRef: {name: db}}]}]}
`

func TestWhatCannotBeReadIsNamedAndTheStatusStandsIn(t *testing.T) {
	cluster, _ := brokenCluster(t, []byte(needsSecret))
	_, err := kubernetes.NewForConfigOrDie(cluster.RESTConfig()).RbacV1().RoleBindings("default").Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "viewer"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: "viewer"}},
	}, metav1.CreateOptions{})
	check(t, err)
	config, err := cluster.RESTConfigForUser("viewer")
	check(t, err)
	e, err := why.Explain(t.Context(), config, why.Question{Type: "po", Namespace: "default", Name: "web"})
	check(t, err)
	for _, want := range []string{`secret "db" not found`, "could not be read", `Secret db: secrets "db" is forbidden`} {
		if !strings.Contains(e.String(), want) {
			t.Errorf("no %q in:\n%s", want, e)
		}
	}
}

func TestTheTimelineShowsWhereTheTimeWent(t *testing.T) {
	cluster, _ := brokenCluster(t, []byte(`
apiVersion: v1
kind: Pod
metadata: {name: web, annotations: {sim.pinnace/run-time.migrate: 20s}}
spec:
  initContainers: [{name: migrate, image: app}]
  containers: [{name: app, image: app, readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 10}}]
`))
	e, err := why.Explain(t.Context(), cluster.RESTConfig(), why.Question{Type: "pod", Namespace: "default", Name: "web", Timeline: true})
	check(t, err)
	var long []string
	for _, span := range e.Timeline.Spans {
		if span.Seconds > 5 {
			long = append(long, fmt.Sprintf("%s: %.0f0 s", span.What, span.Seconds/10))
		}
	}
	if want := []string{"running the init container migrate: 20 s", "waiting to be ready: 10 s"}; !slices.Equal(long, want) {
		t.Errorf("the long spans are %q, want %q in:\n%s", long, want, e)
	}
	t.Log("\n", e)
}
