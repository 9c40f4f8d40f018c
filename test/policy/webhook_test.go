package policy

import (
	"fmt"
	"net"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	plainPod = `containers: [{name: app, image: "app:1"}]`
	denied   = `admission webhook "gate.example.com" denied the request: no`
)

func TestWebhookHoldsForTheNextRequest(t *testing.T) {
	a := start(t)
	h := serveHook(t, func(*request) *response {
		return &response{Warnings: []string{"careful"}, Result: &metav1.Status{Code: 403, Message: "no"}}
	})
	for _, phase := range []string{"Mutating", "Validating"} {
		gate := a.create("%s", h.configuration(phase, "gate", on("CREATE", "configmaps")))
		a.wantRefusal(a.try(configMap("a")), 403, denied)
		a.wantWarnings("careful")
		a.check(a.remove(gate))
		a.check(a.remove(a.create("%s", configMap("a"))))
	}
}

func TestWebhookSelection(t *testing.T) {
	a := start(t)
	h := serveHook(t, deny)
	for settings, called := range map[string]bool{
		`namespaceSelector: {matchLabels: {checked: "yes"}}`:                                          true,
		`namespaceSelector: {matchLabels: {checked: "no"}}`:                                           false,
		`objectSelector: {matchExpressions: [{key: skip, operator: DoesNotExist}]}`:                   true,
		`objectSelector: {matchLabels: {tier: web}}`:                                                  false,
		`matchConditions: [{name: c, expression: "object.metadata.name == 'a'"}]`:                     true,
		`matchConditions: [{name: c, expression: "!authorizer.path('/').check('get').allowed()"}]`:    false,
		`matchConditions: [{name: c, expression: "object.data.absent == ''"}], failurePolicy: Ignore`: false,
	} {
		gate := a.create("%s", h.configuration("Validating", "gate", on("CREATE", "configmaps")+", "+settings))
		if _, err := a.createWith(dryRun, configMap("a")); called {
			a.wantRefusal(err, 400, denied)
		} else if err != nil {
			t.Errorf("%s: %v", settings, err)
		}
		a.check(a.remove(gate))
	}
}

func TestReviewsDescribeTheRequest(t *testing.T) {
	a := start(t)
	h := serveHook(t, allow)
	settings := on("*", "secrets") + `, objectSelector: {matchLabels: {a: b}}`
	a.create("%s", strings.Replace(h.configuration("Mutating", "spy", settings), "Versions: [v1]", "Versions: [v9, v1beta1, v1]", 1))
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: s, labels: {a: b}}}`
	_, err := a.createWith(dryRun, secret)
	a.check(err)
	stored := a.create(secret)
	a.check(a.patch(stored, `{stringData: {k: v}}`))
	a.check(a.remove(stored))
	var got []string
	for _, review := range h.take() {
		r, typed := review.Request, func(raw []byte) bool { return strings.Contains(string(raw), `"kind":"Secret"`) }
		got = append(got, fmt.Sprintf("%s %s %s/%s dry=%t new=%t old=%t %s", review.APIVersion, r.Operation, r.Namespace, r.Name,
			*r.DryRun, typed(r.Object.Raw), typed(r.OldObject.Raw), a.parse(string(r.Options.Raw)).GetKind()))
	}
	const want = `admission.k8s.io/v1beta1 CREATE team/s dry=true new=true old=false CreateOptions
admission.k8s.io/v1beta1 CREATE team/s dry=false new=true old=false CreateOptions
admission.k8s.io/v1beta1 UPDATE team/s dry=false new=true old=true UpdateOptions
admission.k8s.io/v1beta1 DELETE team/s dry=false new=false old=true DeleteOptions`
	if got := strings.Join(got, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestInjectedContainerIsSeenAgain(t *testing.T) {
	a := start(t)
	again, once := serveHook(t, allow), serveHook(t, allow)
	injector := serveHook(t, patchWith(`[{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "proxy:1"}}]`))
	a.create("%s", again.configuration("Mutating", "a", on("CREATE", "pods")+", reinvocationPolicy: IfNeeded"))
	a.create("%s", once.configuration("Mutating", "b", on("CREATE", "pods")))
	a.create("%s", injector.configuration("Mutating", "c", on("CREATE", "pods")))
	a.create("%s", pod("p", plainPod))
	stored, err := a.typed.CoreV1().Pods(namespace).Get(t.Context(), "p", metav1.GetOptions{})
	a.check(err)
	if spec := stored.Spec; len(spec.Containers) != 2 || len(spec.Volumes) != 1 || len(spec.Tolerations) != 2 ||
		len(spec.Containers[0].VolumeMounts) != 1 || len(spec.Containers[1].VolumeMounts) != 1 || spec.Containers[1].ImagePullPolicy == "" {
		t.Errorf("want two defaulted containers that mount one token, got %+v", spec)
	}
	if calls := [3]int{len(again.take()), len(once.take()), len(injector.take())}; calls != [3]int{2, 1, 1} {
		t.Errorf("the webhooks were called %v times", calls)
	}
}

func TestEquivalentVersionsMatch(t *testing.T) {
	a := start(t)
	a.defineWidgets()
	resize := serveHook(t, patchWith(`[{"op": "replace", "path": "/spec", "value": {"size": 7, "unknown": 1}}]`))
	a.create("%s", resize.configuration("Mutating", "widgets", "rules: ["+rule("CREATE", "example.com", "v2", "widgets")+"]"))
	a.create("%s", serveHook(t, deny).configuration("Validating", "gate", "matchPolicy: Exact, rules: ["+rule("CREATE", "example.com", "v2", "widgets")+"]"))
	stored := a.create("%s", widget("w", 1))
	if got := fmt.Sprint(stored.GetAPIVersion(), stored.Object["spec"]); got != "example.com/v1map[color:red size:7]" {
		t.Errorf("got %s", got)
	}
	if r := resize.take()[0].Request; r.Kind.Version != "v2" || r.RequestKind.Version != "v1" || a.parse(string(r.Object.Raw)).GetAPIVersion() != "example.com/v2" {
		t.Errorf("the webhook was sent %s as %s, for %s", r.Object.Raw, r.Kind, r.RequestKind)
	}

	scale := serveHook(t, patchWith(`[{"op": "add", "path": "/spec/metrics/0/resource/target/averageUtilization", "value": 55}]`))
	a.create("%s", scale.configuration("Mutating", "scalers", "rules: ["+rule("CREATE", "autoscaling", "v2", "horizontalpodautoscalers")+"]"))
	stored = a.create(`{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: h}, spec: {
		maxReplicas: 2, targetCPUUtilizationPercentage: 10, scaleTargetRef: {kind: Deployment, name: d}}}`)
	if target, _, _ := unstructured.NestedInt64(stored.Object, "spec", "targetCPUUtilizationPercentage"); target != 55 {
		t.Errorf("got %v", stored.Object["spec"])
	}
}

func TestWebhookSeesSubresources(t *testing.T) {
	a := start(t)
	set := a.create(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web}, spec: {replicas: 0,
		selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {%s}}}}`, plainPod)
	capped := serveHook(t, patchWith(`[{"op": "add", "path": "/spec/replicas", "value": 1}]`))
	a.create("%s", capped.configuration("Mutating", "cap", "rules: ["+rule("UPDATE", "apps", "v1", "replicasets/scale")+"]"))
	a.check(a.patch(set, `{spec: {replicas: 9}}`, "scale"))
	if scale, err := a.typed.AppsV1().ReplicaSets(namespace).GetScale(t.Context(), "web", metav1.GetOptions{}); err != nil || scale.Spec.Replicas != 1 {
		t.Errorf("got %v, %v", scale, err)
	}

	redirect, gate := serveHook(t, patchWith(`[{"op": "add", "path": "/path", "value": "/other"}]`)), serveHook(t, deny)
	a.create("%s", redirect.configuration("Mutating", "redirect", on("CONNECT", "pods/proxy")))
	a.create("%s", gate.configuration("Validating", "gate", on("CONNECT", "pods/proxy")))
	a.create("%s", pod("p", plainPod))
	a.wantRefusal(a.typed.CoreV1().RESTClient().Get().AbsPath("/api/v1/namespaces", namespace, "pods/p/proxy/x").Do(t.Context()).Error(), 400, denied)
	if reviews := gate.take(); len(reviews) != 1 || !strings.Contains(string(reviews[0].Request.Object.Raw), `"path":"/other"`) {
		t.Errorf("got reviews %+v", reviews)
	}
}

func TestFailurePolicy(t *testing.T) {
	a := start(t)
	silent, closed := serveHook(t, hang), serveHook(t, allow)
	closed.server.Close()
	for _, h := range []*hook{silent, closed} {
		settings := on("CREATE", "configmaps") + ", timeoutSeconds: 1"
		gate := a.create("%s", h.configuration("Validating", "gate", settings))
		a.wantRefusal(a.try(configMap("a")), 500,
			fmt.Sprintf(`Internal error occurred: failed calling webhook "gate.example.com": failed to call webhook: Post "%s/?timeout=1s": …`, h.server.URL))
		a.check(a.remove(gate))
		gate = a.create("%s", h.configuration("Validating", "gate", settings+", failurePolicy: Ignore"))
		a.check(a.remove(a.create("%s", configMap("a"))))
		a.check(a.remove(gate))
	}
}

func TestWebhookBehindAService(t *testing.T) {
	a := start(t)
	h := serveHook(t, deny)
	service := fmt.Sprintf("service: {namespace: %s, name: hook, port: %d}", namespace, h.server.Listener.Addr().(*net.TCPAddr).Port)
	a.create("%s", strings.Replace(h.configuration("Validating", "gate", on("CREATE", "pods")), fmt.Sprintf("url: %q", h.server.URL), service, 1))
	if err := a.try(pod("p", plainPod)); err == nil || !strings.HasSuffix(err.Error(), `service "hook" not found`) {
		t.Errorf("with no Service: %v", err)
	}
	a.create(`{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {type: ExternalName, externalName: localhost}}`)
	a.wantRefusal(a.try(pod("p", plainPod)), 400, denied)
	a.wantReplicaFailure(plainPod, denied)
	if reviews := h.take(); reviews[len(reviews)-1].Request.UserInfo.Username != "system:serviceaccount:kube-system:replicaset-controller" {
		t.Errorf("the controller acted as %v", reviews[len(reviews)-1].Request.UserInfo)
	}
}
