package policy

import (
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	sloppyPod = `containers: [{name: a, image: "a:latest"}, {name: b, image: "b:1"}, {name: c, image: "c:latest", resources: {requests: {cpu: 1}}}]`
	tidyPod   = `containers: [{name: a, image: "a:1", resources: {requests: {cpu: 1}}}]`
)

func policy(name, rule, spec string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %s}, spec: {
		matchConstraints: {resourceRules: [%s]}, %s}}`, name, rule, spec)
}

func binding(policy, spec string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %s}, spec: {
		policyName: %[1]s, %s}}`, policy, spec)
}

func hygienePolicy() string {
	return policy("hygiene", rule("CREATE", "", "v1", "pods"), `
		variables: [
			{name: latest, expression: "object.spec.containers.filter(c, c.image.endsWith(':latest')).map(c, c.name)"},
			{name: unsized, expression: "object.spec.containers.filter(c, !has(c.resources.requests)).map(c, c.name)"}],
		validations: [
			{expression: "size(variables.latest) == 0", messageExpression: "'latest in ' + variables.latest.join(', ')"},
			{expression: "size(variables.unsized) == 0", message: requests are missing, reason: Forbidden}],
		auditAnnotations: [{key: offenders, valueExpression: "variables.latest.join(',')"}]`)
}

func refusal(resource, name, policy, message string) string {
	return fmt.Sprintf(`%s %q is forbidden: ValidatingAdmissionPolicy '%s' with binding '%[3]s' denied request: %s`, resource, name, policy, message)
}

func TestPolicyActions(t *testing.T) {
	a := start(t)
	a.create("%s", hygienePolicy())
	a.create("%s", pod("unbound", sloppyPod))

	bound := a.create("%s", binding("hygiene", `validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {checked: "yes"}}}`))
	a.wantRefusal(a.try(pod("denied", sloppyPod)), 422, refusal("pods", "denied", "hygiene", "latest in a, c"))
	a.wantRefusal(a.try(pod("unsized", plainPod)), 403, refusal("pods", "unsized", "hygiene", "requests are missing"))
	a.create("%s", pod("tidy", tidyPod))
	a.wantReplicaFailure(sloppyPod, "denied request: latest in a, c")
	a.wantWarnings()

	a.check(a.patch(bound, `{spec: {validationActions: [Warn]}}`))
	a.create("%s", pod("warned", sloppyPod))
	const failed = "Validation failed for ValidatingAdmissionPolicy 'hygiene' with binding 'hygiene': "
	a.wantWarnings(failed+"latest in a, c", failed+"requests are missing")

	a.check(a.patch(bound, `{spec: {validationActions: [Audit]}}`))
	a.create("%s", pod("audited", sloppyPod))
	a.wantWarnings()
}

func TestPolicyEditsAndErrors(t *testing.T) {
	a := start(t)
	p := a.create("%s", policy("p", rule("CREATE", "", "v1", "configmaps"), `validations: [{expression: "namespaceObject.metadata.labels.checked == 'no'"}]`))
	a.create("%s", binding("p", `validationActions: [Deny]`))
	a.wantRefusal(a.try(configMap("a")), 422, refusal("configmaps", "a", "p", "failed expression: namespaceObject.metadata.labels.checked == 'no'"))
	a.check(a.patch(p, `{spec: {validations: [{expression: "object.data.k == 'v'"}]}}`))
	a.wantRefusal(a.try(configMap("a")), 422, refusal("configmaps", "a", "p", "expression 'object.data.k == 'v'' resulted in error: no such key: data"))
	a.check(a.patch(p, `{spec: {matchConditions: [{name: c, expression: "request.name != 'a'"}]}}`))
	a.create("%s", configMap("a"))
	a.check(a.patch(p, `{spec: {failurePolicy: Ignore}}`))
	a.create("%s", configMap("b"))
}

func TestNamespaceIsInItself(t *testing.T) {
	a := start(t)
	a.create("%s", policy("p", rule("CREATE", "", "v1", "namespaces"), `validations: [{expression: "false", messageExpression: request.namespace}]`))
	a.create("%s", binding("p", `validationActions: [Deny]`))
	a.wantRefusal(a.try(`{apiVersion: v1, kind: Namespace, metadata: {name: other}}`), 422, refusal("namespaces", "other", "p", "other"))
}

func TestPolicyAsksTheAuthorizer(t *testing.T) {
	a := start(t)
	a.create("%s", policy("p", rule("CREATE", "", "v1", "configmaps"), `validations: [{message: not allowed, expression:
		"authorizer.serviceAccount('team', 'default').group('').resource('secrets').check('get').allowed() == (request.name == 'a')"},
		{expression: "authorizer.requestResource.check('delete').allowed()"}]`))
	a.create("%s", binding("p", `validationActions: [Deny]`))
	a.wantRefusal(a.try(configMap("a")), 422, refusal("configmaps", "a", "p", "not allowed"))
	a.create("%s", configMap("b"))
}

func TestPolicyAgainstEverythingCanBeRemoved(t *testing.T) {
	a := start(t)
	p := a.create("%s", policy("p", rule("*", "*", "*", "*"), `validations: [{expression: "false"}]`))
	a.create("%s", binding("p", `validationActions: [Deny]`))
	a.wantRefusal(a.try(configMap("a")), 422, refusal("configmaps", "a", "p", "failed expression: false"))
	_, err := a.typed.AuthorizationV1().SelfSubjectAccessReviews().Create(t.Context(), &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "pods"}},
	}, metav1.CreateOptions{})
	if err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy") {
		t.Error(err)
	}
	a.check(a.remove(p))
	a.create("%s", configMap("a"))
}

func TestBuiltInParameters(t *testing.T) {
	a := start(t)
	a.create("%s", policy("p", rule("CREATE", "", "v1", "pods"), `paramKind: {apiVersion: v1, kind: ConfigMap},
		validations: [{expression: "object.metadata.name != params.data.banned", messageExpression: "params.kind + ' ' + params.metadata.name"}]`))
	bound := a.create("%s", binding("p", `validationActions: [Deny], paramRef: {selector: {matchLabels: {bans: pods}}, parameterNotFoundAction: Deny}`))
	a.wantRefusal(a.try(pod("a", plainPod)), 422,
		refusal("pods", "a", "p", "failed to configure binding: no params found for policy binding with `Deny` parameterNotFoundAction"))
	a.check(a.patch(bound, `{spec: {paramRef: {parameterNotFoundAction: Allow}}}`))
	a.create("%s", pod("a", plainPod))
	for _, name := range []string{"b", "c"} {
		a.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ban-%s, labels: {bans: pods}}, data: {banned: %[1]s}}`, name)
		a.wantRefusal(a.try(pod(name, plainPod)), 422, refusal("pods", name, "p", "ConfigMap ban-"+name))
	}
	a.create("%s", pod("d", plainPod))
}

func TestCustomParametersStayCurrent(t *testing.T) {
	a := start(t)
	sized := func(name string) string {
		return policy(name, rule("CREATE", "", "v1", "configmaps"), `paramKind: {apiVersion: example.com/v2, kind: Widget},
			validations: [{expression: "size(request.name) <= params.spec.size", messageExpression: "'at most ' + string(params.spec.size)"}]`)
	}
	first, second := a.create("%s", sized("first")), a.create("%s", sized("second"))
	for _, name := range []string{"first", "second"} {
		a.create("%s", binding(name, `validationActions: [Deny], paramRef: {name: limit, parameterNotFoundAction: Deny}`))
	}
	a.wantRefusal(a.try(configMap("long-name")), 422, `configmaps "long-name" is forbidden: ValidatingAdmissionPolicy 'first' denied request: `+
		`failed to configure policy: failed to find resource referenced by paramKind: 'example.com/v2, Kind=Widget'`)
	a.defineWidgets()
	limit := a.create("%s", widget("limit", 1))
	wantLimit := func(policy string, size int) {
		t.Helper()
		a.check(a.patch(limit, fmt.Sprintf(`{spec: {size: %d}}`, size)))
		a.wantRefusal(a.try(configMap("long-name")), 422, refusal("configmaps", "long-name", policy, fmt.Sprint("at most ", size)))
	}
	wantLimit("first", 2)
	a.check(a.remove(first))
	wantLimit("second", 3)
	a.check(a.remove(second))
	a.create("%s", sized("first"))
	wantLimit("first", 4)
}

func TestTypeChecking(t *testing.T) {
	a := start(t)
	a.defineWidgets()
	p := a.create("%s", policy("p", rule("CREATE", "apps", "v1", "deployments"), `paramKind: {apiVersion: example.com/v1, kind: Widget}, validations: [
		{expression: "object.spec.replicas < params.spec.size && object.spec.template.spec.containers.all(c, c.image != '')"},
		{expression: "object.replicas > 1", messageExpression: "string(params.spec.colour)"}]`))
	wantFindings := func(generation int64, want string) {
		t.Helper()
		eventually(t, func() error {
			checked, err := a.typed.AdmissionregistrationV1().ValidatingAdmissionPolicies().Get(t.Context(), "p", metav1.GetOptions{})
			a.check(err)
			if checked.Status.ObservedGeneration != generation || checked.Status.TypeChecking == nil {
				return fmt.Errorf("not checked yet: %+v", checked.Status)
			}
			var got strings.Builder
			for _, finding := range checked.Status.TypeChecking.ExpressionWarnings {
				fmt.Fprintf(&got, "%s: %s", finding.FieldRef, finding.Warning)
			}
			if got.String() != want {
				t.Errorf("got\n%s\nwant\n%s", &got, want)
			}
			return nil
		})
	}
	wantFindings(1, `spec.validations[1].expression: apps/v1, Kind=Deployment: ERROR: <input>:1:7: undefined field 'replicas'
 | object.replicas > 1
 | ......^
spec.validations[1].messageExpression: apps/v1, Kind=Deployment: ERROR: <input>:1:19: undefined field 'colour'
 | string(params.spec.colour)
 | ..................^
`)
	a.check(a.patch(p, `{spec: {validations: [{expression: "object.spec.replicas > 1 && object.spec.strategy.rollingUpdate.maxSurge != 1"}]}}`))
	wantFindings(2, "")
}
