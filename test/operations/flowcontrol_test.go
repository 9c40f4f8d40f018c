// Package operations tests audit, priority and fairness, and encryption at rest against a running cluster.
package operations

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"testing"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

// must is for calls that only a broken test set-up makes fail.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func TestDefaultFlowControlEqualsKubernetes(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{})
	var want map[string]any
	check(t, json.Unmarshal(must(os.ReadFile("testdata/flowcontrol-1.32.json")), &want))
	for _, resource := range []string{"flowschemas", "prioritylevelconfigurations"} {
		for _, item := range must(c.Dynamic.Resource(flowcontrolv1.SchemeGroupVersion.WithResource(resource)).List(t.Context(), metav1.ListOptions{})).Items {
			key := item.GetKind() + "/" + item.GetName()
			var got any
			check(t, json.Unmarshal(must(json.Marshal(item.Object["spec"])), &got))
			if !reflect.DeepEqual(got, want[key]) || item.GetAnnotations()[flowcontrolv1.AutoUpdateAnnotationKey] != "true" {
				t.Errorf("%s is %v with %v, want %v", key, got, item.GetAnnotations(), want[key])
			}
			delete(want, key)
		}
	}
	for key := range want {
		t.Errorf("%s is missing", key)
	}
}

func TestDefaultFlowControlIsKept(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{})
	schemas := c.Clientset.FlowcontrolV1().FlowSchemas()
	patch := func(name, annotation, spec string) {
		body := fmt.Sprintf(`{"metadata":{"annotations":{%q:%s}},"spec":{%s}}`, flowcontrolv1.AutoUpdateAnnotationKey, annotation, spec)
		must(schemas.Patch(t.Context(), name, types.MergePatchType, []byte(body), metav1.PatchOptions{}))
	}
	patch("global-default", `"false"`, `"matchingPrecedence":7`)
	patch("probes", `"true"`, `"matchingPrecedence":7`)
	patch("service-accounts", "null", `"matchingPrecedence":7`)
	patch("system-nodes", "null", "")
	patch("catch-all", `"false"`, "")
	check(t, schemas.Delete(t.Context(), "exempt", metav1.DeleteOptions{}))
	leftOver := schemaFor("left-over", "exempt", "nobody")
	leftOver.Annotations = map[string]string{flowcontrolv1.AutoUpdateAnnotationKey: "true"}
	must(schemas.Create(t.Context(), leftOver, metav1.CreateOptions{}))
	<-c.Idle()

	for name, want := range map[string]string{
		"global-default": "false 7", "probes": "true 2", "service-accounts": "false 7", "system-nodes": "true 500", "catch-all": "true 10000", "exempt": "true 1",
	} {
		clustertest.Eventually(t, func() error {
			schema, err := schemas.Get(t.Context(), name, metav1.GetOptions{})
			if got := fmt.Sprint(schema.Annotations[flowcontrolv1.AutoUpdateAnnotationKey], " ", schema.Spec.MatchingPrecedence); got != want {
				return fmt.Errorf("%s: got %s, want %s (%w)", name, got, want, err)
			}
			return nil
		})
	}
	if _, err := schemas.Get(t.Context(), leftOver.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("a schema that is marked as the server's own was not deleted: %v", err)
	}
}

// schemaFor sends all that some users ask of resources to a level.
func schemaFor(name, level string, users ...string) *flowcontrolv1.FlowSchema {
	all := []string{"*"}
	rule := flowcontrolv1.PolicyRulesWithSubjects{
		ResourceRules: []flowcontrolv1.ResourcePolicyRule{{Verbs: all, APIGroups: all, Resources: all, Namespaces: all, ClusterScope: true}},
	}
	for _, user := range users {
		rule.Subjects = append(rule.Subjects, flowcontrolv1.Subject{Kind: flowcontrolv1.SubjectKindUser, User: &flowcontrolv1.UserSubject{Name: user}})
	}
	return &flowcontrolv1.FlowSchema{ObjectMeta: named(name), Spec: flowcontrolv1.FlowSchemaSpec{
		PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: level},
		DistinguisherMethod:        &flowcontrolv1.FlowDistinguisherMethod{Type: flowcontrolv1.FlowDistinguisherMethodByUserType},
		Rules:                      []flowcontrolv1.PolicyRulesWithSubjects{rule},
	}}
}

// levelWith has one share and borrows nothing. Without queuing, it rejects.
func levelWith(name string, queuing *flowcontrolv1.QueuingConfiguration) *flowcontrolv1.PriorityLevelConfiguration {
	response := flowcontrolv1.LimitResponse{Type: flowcontrolv1.LimitResponseTypeReject}
	if queuing != nil {
		response = flowcontrolv1.LimitResponse{Type: flowcontrolv1.LimitResponseTypeQueue, Queuing: queuing}
	}
	return &flowcontrolv1.PriorityLevelConfiguration{ObjectMeta: named(name), Spec: flowcontrolv1.PriorityLevelConfigurationSpec{
		Type: flowcontrolv1.PriorityLevelEnablementLimited,
		Limited: &flowcontrolv1.LimitedPriorityLevelConfiguration{
			NominalConcurrencyShares: new(int32(1)), BorrowingLimitPercent: new(int32(0)), LimitResponse: response,
		},
	}}
}

func httpClientFor(c *clustertest.Cluster, user string, groups ...string) *http.Client {
	return must(rest.HTTPClientFor(must(c.RESTConfigFor(user, groups...))))
}

func TestRequestsAreClassified(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{})
	api := c.Clientset.FlowcontrolV1()
	expect := func(want, path, user string, groups ...string) {
		t.Helper()
		response := must(httpClientFor(c, user, groups...).Get(c.URL() + path))
		defer response.Body.Close()
		schema := must(api.FlowSchemas().Get(t.Context(), want, metav1.GetOptions{}))
		level := must(api.PriorityLevelConfigurations().Get(t.Context(), schema.Spec.PriorityLevelConfiguration.Name, metav1.GetOptions{}))
		if response.Header.Get("X-Kubernetes-PF-FlowSchema-UID") != string(schema.UID) || response.Header.Get("X-Kubernetes-PF-PriorityLevel-UID") != string(level.UID) {
			t.Errorf("%s for %s did not go to %s: %v", path, user, want, response.Header)
		}
	}
	expectDangling := func(want flowcontrolv1.ConditionStatus) {
		t.Helper()
		clustertest.Eventually(t, func() error {
			if got := must(api.FlowSchemas().Get(t.Context(), "ann", metav1.GetOptions{})).Status.Conditions; len(got) != 1 || got[0].Type != "Dangling" || got[0].Status != want {
				return fmt.Errorf("the conditions are %v, want Dangling=%s", got, want)
			}
			return nil
		})
	}
	const pods, lease = "/api/v1/pods", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/a"
	expect("exempt", pods, "root", "system:masters")
	expect("probes", "/healthz", "ann")
	expect("global-default", pods, "ann")
	expect("system-node-high", "/api/v1/nodes/a/status", "system:node:a", "system:nodes")
	expect("system-nodes", pods, "system:node:a", "system:nodes")
	expect("system-leader-election", lease, "system:serviceaccount:kube-system:a")
	expect("kube-system-service-accounts", pods, "system:serviceaccount:kube-system:a")
	expect("service-accounts", lease, "system:serviceaccount:default:a", "system:serviceaccounts")

	must(api.FlowSchemas().Create(t.Context(), schemaFor("ann", "own", "ann"), metav1.CreateOptions{}))
	expect("global-default", pods, "ann")
	expectDangling(flowcontrolv1.ConditionTrue)
	must(api.PriorityLevelConfigurations().Create(t.Context(), levelWith("own", nil), metav1.CreateOptions{}))
	expect("ann", pods, "ann")
	expectDangling(flowcontrolv1.ConditionFalse)
	check(t, api.PriorityLevelConfigurations().Delete(t.Context(), "own", metav1.DeleteOptions{}))
	expect("global-default", pods, "ann")
	expectDangling(flowcontrolv1.ConditionTrue)
}
