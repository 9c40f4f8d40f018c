package access

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

var record = flag.String("record", "", "the kubeconfig of a new kube-apiserver with Pinnace's gates and NodeRestriction, whose answers become the expected ones")

const recording = "testdata/answers-1.32.txt.gz"

func TestAnswersEqualThoseOfKubernetes(t *testing.T) {
	t.Parallel()
	if *record != "" {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		must(io.WriteString(packer, strings.Join(answersOf(t, must(clientcmd.BuildConfigFromFlags("", *record))(t)), "\n")))(t)
		must(0, packer.Close())(t)
		must(0, os.WriteFile(recording, packed.Bytes(), 0o644))(t)
	}
	unpacker := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(recording))(t))))(t)
	want := strings.Split(string(must(io.ReadAll(unpacker))(t)), "\n")
	got := answersOf(t, clustertest.Start(t, cluster.Config{Controllers: []string{}}).RESTConfig())
	if len(got) != len(want) {
		t.Fatalf("got %d answers, want %d", len(got), len(want))
	}
	// Of two bindings that allow a request, Kubernetes names one at random.
	eitherBinding := strings.NewReplacer(`Binding "system:volume-scheduler" of ClusterRole "system:volume-scheduler"`, `Binding "system:kube-scheduler" of ClusterRole "system:kube-scheduler"`)
	for i := range want {
		if eitherBinding.Replace(got[i]) != eitherBinding.Replace(want[i]) {
			t.Errorf("\n got %s\nwant %s", got[i], want[i])
		}
	}
	t.Logf("compared %d answers", len(want))
}

func answersOf(t *testing.T, config *rest.Config) []string {
	admin := callerOf(t, config)
	return append(append(defaultRoles(admin), replay(admin)...), verdicts(admin)...)
}

func defaultRoles(admin caller) (lines []string) {
	for _, resource := range []string{"clusterroles", "clusterrolebindings", "roles", "rolebindings"} {
		var list struct {
			Items []struct {
				Metadata struct {
					Namespace, Name     string
					Labels, Annotations map[string]string
				}
				Rules                              []rbacv1.PolicyRule
				AggregationRule, RoleRef, Subjects any
			}
		}
		must(0, json.Unmarshal([]byte(admin.expect(200, "GET /apis/rbac.authorization.k8s.io/v1/"+resource, "")), &list))(admin.t)
		for _, item := range list.Items {
			if item.AggregationRule != nil {
				item.Rules = nil // an API server alone does not fill them in
			}
			lines = append(lines, resource+" "+string(must(json.Marshal(item))(admin.t)))
		}
	}
	return lines
}

func replay(admin caller) (lines []string) {
	paths := strings.NewReplacer("CORE", "/api/v1/namespaces/team", "RBAC", "/apis/rbac.authorization.k8s.io/v1/namespaces/team")
	for line := range strings.Lines(string(must(os.ReadFile("testdata/requests.txt"))(admin.t))) {
		if line = strings.TrimSpace(line); line[0] == '#' {
			continue
		}
		words := append(strings.SplitN(line, " ", 4), "")
		var headers []string
		if who := strings.Split(words[0], ","); who[0] != "admin" {
			headers = []string{"Impersonate-User: " + who[0]}
			for _, group := range who[1:] {
				headers = append(headers, "Impersonate-Group: "+group)
			}
		}
		code, text := admin.send(words[1]+" "+paths.Replace(words[2]), words[3], headers...)
		var answer struct {
			Message string
			Status  any
		}
		must(0, json.Unmarshal([]byte(text), &answer))(admin.t)
		if !strings.HasSuffix(words[2], "reviews") {
			answer.Status = nil
		}
		lines = append(lines, fmt.Sprintf("%s => %d %q %v", line, code, answer.Message, answer.Status))
	}
	return lines
}

func verdicts(admin caller) (lines []string) {
	users := "jo lost al,editors system:serviceaccount:team:default system:kube-scheduler system:node:n1,system:nodes system:node:n1 eve,system:monitoring,system:authenticated"
	// Each is group:resource:subresource:namespace:name, or a path.
	targets := `:pods::team: :pods::team:mine :pods::team:other :pods:log:team:mine :pods:status:team:mine :pods::default:mine :secrets::team:
		:secrets::team:used :secrets::team:mount :secrets::team:other :configmaps::team:used :configmaps:::used :persistentvolumes:::used
		:persistentvolumeclaims::team:used :persistentvolumeclaims:status:team:used :serviceaccounts:token:team:default :nodes::: :nodes:::n1 :nodes:::n2
		:services::: apps:deployments:scale:team:d coordination.k8s.io:leases::kube-node-lease:n1 coordination.k8s.io:leases::team:n1
		storage.k8s.io:csinodes:::n2 storage.k8s.io:volumeattachments:::v resource.k8s.io:resourceslices::: /metrics /healthz/ping /apis/apps`
	for who := range strings.FieldsSeq(users) {
		for target := range strings.FieldsSeq(targets) {
			for verb := range strings.FieldsSeq("get list create patch deletecollection") {
				names := strings.Split(who, ",")
				review := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: names[0], Groups: names[1:]}}
				if p := strings.Split(target, ":"); len(p) > 1 {
					review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: verb, Group: p[0], Resource: p[1], Subresource: p[2], Namespace: p[3], Name: p[4]}
				} else {
					review.Spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: verb, Path: target}
				}
				answer := admin.expect(201, "POST /apis/authorization.k8s.io/v1/subjectaccessreviews", string(must(json.Marshal(review))(admin.t)))
				must(0, json.Unmarshal([]byte(answer), &review))(admin.t)
				lines = append(lines, fmt.Sprintf("%s %s %s => %+v", who, verb, target, review.Status))
			}
		}
	}
	return lines
}
