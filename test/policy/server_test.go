package policy

import (
	"errors"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditapi "k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/audit"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/datadir"
)

func TestPolicyAnnotatesTheAuditEvent(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{})
	a := connect(t, c.RESTConfig())
	a.create("%s", hygienePolicy())
	bound := a.create("%s", binding("hygiene", `validationActions: [Deny]`))
	wantAnnotations := func(name, spec string, admitted bool, want map[string]string) {
		t.Helper()
		ctx := audit.WithAuditContext(t.Context())
		event := audit.AuditContextFrom(ctx)
		a.check(event.Init(audit.RequestAuditConfig{Level: auditapi.LevelMetadata}, nil))
		sent := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}
		a.check(yaml.Unmarshal([]byte(pod(name, spec)), sent))
		_, err := client.Pods.On(c.Client()).Create(ctx, sent)
		got := event.GetEventAnnotations()
		delete(got, "pod-security.kubernetes.io/enforce-policy")
		if admitted != (err == nil) || !maps.Equal(got, want) {
			t.Errorf("%s: got %v with annotations %v, want %v", name, err, got, want)
		}
	}
	wantAnnotations("tidy", tidyPod, true, nil)
	wantAnnotations("denied", sloppyPod, false, map[string]string{"hygiene/offenders": "a,c"})
	a.check(a.patch(bound, `{spec: {validationActions: [Audit]}}`))
	wantAnnotations("audited", sloppyPod, true, map[string]string{
		"hygiene/offenders": "a,c",
		"validation.policy.admission.k8s.io/validation_failure": `[{"message":"latest in a, c","policy":"hygiene","binding":"hygiene",` +
			`"expressionIndex":0,"validationActions":["Audit"]}]`,
	})
}

func TestServerStartsAndStopsWhileAWebhookIsDown(t *testing.T) {
	t.Parallel()
	silent := serveHook(t, hang)
	config := cluster.Config{Dir: datadir.Dir(t.TempDir()), Store: cluster.StoreDisk}
	first := clustertest.Start(t, config)
	a := connect(t, first.RESTConfig())
	gate := a.create("%s", silent.configuration("Mutating", "gate", "timeoutSeconds: 30, rules: ["+rule("*", "*", "*", "*/*")+"]"))
	refused := make(chan error)
	go func() { refused <- a.try(configMap("held")) }()
	eventually(t, func() error {
		for _, review := range silent.take() {
			if review.Request.Name == "held" {
				return nil
			}
		}
		return errors.New("the webhook has not been called")
	})
	a.check(first.Close())
	if <-refused == nil {
		t.Error("a write got past the webhook")
	}

	config.SimNodes = 1
	a = newAPI(t, clustertest.Start(t, config).RESTConfig())
	countNodes := func() int {
		nodes, err := a.typed.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		a.check(err)
		return len(nodes.Items)
	}
	if countNodes() != 0 {
		t.Error("a node got past the webhook")
	}
	a.check(a.remove(gate))
	eventually(t, func() error {
		silent.server.CloseClientConnections()
		if countNodes() != 1 {
			return errors.New("the node has not registered")
		}
		return nil
	})
}
