package operations

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/audit"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

const policyHead = "apiVersion: audit.k8s.io/v1\nkind: Policy\n"

func writeFile(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "config.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func auditConfig(t *testing.T, policy string) audit.Config {
	return audit.Config{PolicyFile: writeFile(t, policyHead+policy), LogPath: filepath.Join(t.TempDir(), "logs", "audit.log")}
}

// logged waits for an event at a stage whose verb, resource, name and user, joined by spaces, start as given. It
// returns all events of that request.
func logged(t *testing.T, config audit.Config, stage auditv1.Stage, start string) (events []auditv1.Event) {
	t.Helper()
	clustertest.Eventually(t, func() error {
		byRequest := map[types.UID][]auditv1.Event{}
		for line := range bytes.Lines(must(os.ReadFile(config.LogPath))) {
			var e auditv1.Event
			if err := json.Unmarshal(line, &e); err != nil {
				return err
			}
			byRequest[e.AuditID] = append(byRequest[e.AuditID], e)
			if ref := e.ObjectRef; ref != nil && e.Stage == stage && strings.HasPrefix(fmt.Sprintln(e.Verb, ref.Resource, ref.Name, e.User.Username), start) {
				events = byRequest[e.AuditID]
				return nil
			}
		}
		return fmt.Errorf("no event for %q at %s", start, stage)
	})
	return events
}

// expectEvent checks the stages of a request, and texts in its last event. One that starts with ! must be absent.
func expectEvent(t *testing.T, events []auditv1.Event, stages int, texts ...string) {
	t.Helper()
	last := string(must(json.Marshal(events[len(events)-1])))
	if len(events) != stages {
		t.Errorf("got %d stages, want %d: %s", len(events), stages, last)
	}
	for _, text := range texts {
		if part, absent := strings.CutPrefix(text, "!"); strings.Contains(last, part) == absent {
			t.Errorf("expected %s in %s", text, last)
		}
	}
}

func TestAuditLevelsAndStages(t *testing.T) {
	t.Parallel()
	config := auditConfig(t, `rules:
- {level: None, resources: [{group: "", resources: [limitranges]}]}
- {level: Metadata, resources: [{group: "", resources: [secrets]}], omitStages: [RequestReceived]}
- {level: Request, resources: [{group: "", resources: [serviceaccounts]}]}
- {level: RequestResponse, verbs: [list, patch], omitManagedFields: true}
- {level: RequestResponse, namespaces: [default]}`)
	c := clustertest.Start(t, cluster.Config{Audit: config, Controllers: []string{}})
	ctx, inProtobuf := t.Context(), c.RESTConfig()
	inProtobuf.ContentType = "application/vnd.kubernetes.protobuf"
	core := kubernetes.NewForConfigOrDie(inProtobuf).CoreV1()
	maps := core.ConfigMaps("default")
	done := func(start string) []auditv1.Event { return logged(t, config, auditv1.StageResponseComplete, start) }

	must(core.LimitRanges("default").List(ctx, metav1.ListOptions{}))
	must(core.Secrets("default").Create(ctx, &corev1.Secret{ObjectMeta: named("a")}, metav1.CreateOptions{}))
	expectEvent(t, done("create secrets a kubernetes-admin"), 1, `"level":"Metadata"`, `"code":201`, `"sourceIPs":["127.0.0.1"]`, `/decision":"allow"`, "!requestObject", "!responseObject")
	must(core.ServiceAccounts("default").Create(ctx, &corev1.ServiceAccount{ObjectMeta: named("a")}, metav1.CreateOptions{}))
	expectEvent(t, done("create serviceaccounts a"), 2, `"requestObject":{"kind":"ServiceAccount"`, "!responseObject")
	must(maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: named("a"), Data: map[string]string{"k": "v"}}, metav1.CreateOptions{}))
	expectEvent(t, done("create configmaps a"), 2, `"responseObject":{"kind":"ConfigMap"`, "managedFields")
	must(maps.Patch(ctx, "a", types.ApplyPatchType, []byte("apiVersion: v1\nkind: ConfigMap\ndata: {x: z}"), metav1.PatchOptions{FieldManager: "test"}))
	expectEvent(t, done("patch configmaps a"), 2, `"data":{"x":"z"}`, `"data":{"k":"v","x":"z"}`, "!managedFields")
	must(maps.List(ctx, metav1.ListOptions{}))
	expectEvent(t, done("list configmaps"), 2, `"kind":"ConfigMapList"`, `"k":"v"`, "!managedFields")
	check(t, maps.Delete(ctx, "a", *metav1.NewDeleteOptions(3)))
	expectEvent(t, done("delete configmaps a"), 2, `"gracePeriodSeconds":3`, `"status":"Success"`)

	watch := must(maps.Watch(ctx, metav1.ListOptions{}))
	expectEvent(t, logged(t, config, auditv1.StageResponseStarted, "watch configmaps"), 2, `"code":200`)
	watch.Stop()
	expectEvent(t, done("watch configmaps"), 3)

	must(httpClientFor(c, "ann").Get(c.URL() + "/api/v1/namespaces/default/pods/a")).Body.Close()
	expectEvent(t, done("get pods a ann"), 2, `/decision":"forbid"`, `"reason":"Forbidden"`, `"code":403`)

	asBob := c.RESTConfig()
	asBob.Impersonate.UserName = "bob"
	must(must(rest.HTTPClientFor(asBob)).Get(c.URL() + "/api/v1/namespaces/default/pods/c")).Body.Close()
	expectEvent(t, done("get pods c kubernetes-admin"), 2, `"impersonatedUser":{"username":"bob"`, `/decision":"forbid"`)

	request := must(http.NewRequest(http.MethodGet, c.URL()+"/api/v1/namespaces/default/pods/b", nil))
	request.Header = http.Header{"Authorization": {"Bearer no-such-token"}, "Audit-Id": {"mine"}}
	response := must(must(rest.HTTPClientFor(rest.AnonymousClientConfig(c.RESTConfig()))).Do(request))
	if response.Body.Close(); response.Header.Get("Audit-Id") != "mine" {
		t.Errorf("the answer has the headers %v", response.Header)
	}
	expectEvent(t, logged(t, config, auditv1.StageResponseStarted, "get pods b"), 1, `"auditID":"mine"`, `"user":{}`, `"code":401`, "!no-such-token")

	if bytes.Contains(must(os.ReadFile(config.LogPath)), []byte("limitranges")) {
		t.Error("a request at level None was logged")
	}
}

func TestAuditSeesControllersAndAdmission(t *testing.T) {
	t.Parallel()
	config := auditConfig(t, "rules: [{level: Request}]")
	c := clustertest.Start(t, cluster.Config{Audit: config, SimNodes: 1, Apply: []string{writeFile(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: images}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
  validations: [{expression: "object.spec.containers[0].image != 'bad'"}]
  auditAnnotations:
  - {key: image, valueExpression: "string(object.spec.containers[0].image)"}
  - {key: empty, valueExpression: "''"}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: images}
spec: {policyName: images, validationActions: [Deny]}
`)}})
	var set appsv1.ReplicaSet
	check(t, yaml.Unmarshal([]byte(`{metadata: {name: web}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: good}]}}}}`), &set))
	must(c.Clientset.AppsV1().ReplicaSets("default").Create(t.Context(), &set, metav1.CreateOptions{}))
	expectEvent(t, logged(t, config, auditv1.StageResponseComplete, "create pods web-"), 2,
		`"username":"system:kube-scheduler"`, `"subresource":"binding"`, `"requestObject":{"kind":"Binding"`, `"code":201`)
	expectEvent(t, logged(t, config, auditv1.StageResponseComplete, "create pods  system:serviceaccount:kube-system:replicaset-controller"), 2,
		`"requestURI":"/api/v1/namespaces/default/pods"`, `"images/image":"good"`)

	pod := &corev1.Pod{ObjectMeta: named("denied"), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "bad"}}}}
	if _, err := c.Clientset.CoreV1().Pods("default").Create(t.Context(), pod, metav1.CreateOptions{}); err == nil {
		t.Fatal("the policy let the pod in")
	}
	expectEvent(t, logged(t, config, auditv1.StageResponseComplete, "create pods denied"), 2, `"images/image":"bad"`, `"code":422`, "!images/empty")
}

func TestAuditLogIsRotatedAndPrivate(t *testing.T) {
	t.Parallel()
	config := auditConfig(t, "rules: [{level: Request, namespaces: [default]}]")
	config.MaxSize, config.MaxBackups = 1, 2
	check(t, os.Mkdir(filepath.Dir(config.LogPath), 0o700))
	check(t, os.WriteFile(config.LogPath, nil, 0o644))
	c := clustertest.Start(t, cluster.Config{Audit: config, Controllers: []string{}})
	for i := range 6 {
		large := &corev1.ConfigMap{ObjectMeta: named(fmt.Sprint("large", i)), Data: map[string]string{"k": strings.Repeat("v", 600<<10)}}
		must(c.Clientset.CoreV1().ConfigMaps("default").Create(t.Context(), large, metav1.CreateOptions{}))
	}
	logged(t, config, auditv1.StageResponseComplete, "create configmaps large5")
	clustertest.Eventually(t, func() error {
		files := must(os.ReadDir(filepath.Dir(config.LogPath)))
		for _, file := range files {
			if info, err := file.Info(); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
				return fmt.Errorf("%s is not private", file.Name())
			}
		}
		if len(files) != 3 {
			return fmt.Errorf("got %v, want the log and two backups", files)
		}
		return nil
	})
}

// expectRefusal checks that a cluster does not start, and that its error has each text.
func expectRefusal(t *testing.T, config cluster.Config, texts ...string) string {
	t.Helper()
	started, err := cluster.Start(t.Context(), config)
	if err == nil {
		t.Fatalf("the cluster started, want an error with %q (%v)", texts, started.Close())
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("the error lacks %q: %v", text, err)
		}
	}
	return err.Error()
}

func TestBadAuditConfiguration(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]string{
		"rules: [{level: All}]":               "rules[0].level",
		"rules: [{level: None, user: [ann]}]": `unknown field "user"`,
		"rules: []":                           "0 rules",
	} {
		config := auditConfig(t, policy)
		expectRefusal(t, cluster.Config{Audit: config}, config.PolicyFile, want)
	}
	valid := auditConfig(t, "rules: [{level: Metadata}]").PolicyFile
	expectRefusal(t, cluster.Config{Audit: audit.Config{PolicyFile: valid}}, "add --audit-log-path")
	expectRefusal(t, cluster.Config{Audit: audit.Config{LogPath: "-"}}, "add --audit-policy-file")
	expectRefusal(t, cluster.Config{Audit: audit.Config{PolicyFile: valid, LogPath: t.TempDir()}}, "choose a file")
}
