package access

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/pinnace-k8s/pinnace/internal/auth"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/durable"
)

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	replace(t, path, text)
	return path
}

func replace(t *testing.T, path, text string) { must(0, durable.WriteFile(path, []byte(text)))(t) }

// webhook serves reviews of type T, and returns a kubeconfig that leads to it.
func webhook[T any](t *testing.T, answer func(*http.Request, *T)) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review T
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
		}
		answer(r, &review)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	return file(t, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}`, server.URL))
}

func authorizers(list string) string {
	return "apiVersion: apiserver.config.k8s.io/v1\nkind: AuthorizationConfiguration\nauthorizers: [" + list + "]"
}

func TestWebhooksInAReloadedChain(t *testing.T) {
	t.Parallel()
	hook := func(name, user, timeout, onFailure string, answer func(*http.Request, *authorizationv1.SubjectAccessReview)) string {
		return fmt.Sprintf(`{type: Webhook, name: %s, webhook: {timeout: %s, failurePolicy: %s, subjectAccessReviewVersion: v1, matchConditionSubjectAccessReviewVersion: v1,
  connectionInfo: {type: KubeConfigFile, kubeConfigFile: %q}, matchConditions: [{expression: "request.user == '%s'"}]}},`, name, timeout, onFailure, webhook(t, answer), user)
	}
	hang := func(r *http.Request, _ *authorizationv1.SubjectAccessReview) { <-r.Context().Done() }
	path := file(t, authorizers(hook("strict", "al", "50ms", "Deny", hang)+hook("lax", "bo", "50ms", "NoOpinion", hang)+
		hook("selective", "jo", "30s", "Deny", func(_ *http.Request, review *authorizationv1.SubjectAccessReview) {
			selector := review.Spec.ResourceAttributes.LabelSelector
			review.Status.Allowed = selector != nil && selector.Requirements[0].Key == "mine"
			review.Status.Denied = !review.Status.Allowed
		})+"{type: RBAC, name: rbac}"))
	log := must(os.Create(filepath.Join(filepath.Dir(path), "log")))(t)
	t.Cleanup(func() { log.Close() })
	c := clustertest.Start(t, cluster.Config{Authorization: auth.AuthorizationOptions{ConfigFile: path}, Log: slog.New(slog.NewTextHandler(log, nil))})
	for _, user := range []string{"al", "bo", "jo"} {
		bind(callerOf(t, c.RESTConfig()), "view", user)
	}
	jo := as(t, c, "jo")
	as(t, c, "al").expect(500, "GET /api/v1/pods", "")
	as(t, c, "bo").expect(200, "GET /api/v1/pods", "")
	jo.expect(200, "GET /api/v1/secrets?labelSelector=mine", "")
	jo.expect(403, "GET /api/v1/pods", "")

	replace(t, path, authorizers("{type: Magic, name: magic}"))
	clustertest.Eventually(t, func() error {
		if text := string(must(os.ReadFile(log.Name()))(t)); !strings.Contains(text, "authorizers[0].type") {
			return fmt.Errorf("the log does not name the fault: %s", text)
		}
		return nil
	})
	jo.expect(403, "GET /api/v1/pods", "")
	replace(t, path, authorizers("{type: RBAC, name: rbac}"))
	eventually(jo, 200, "GET /api/v1/pods")
}

func TestAuthorizationModes(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{Authorization: auth.AuthorizationOptions{
		Modes:      []string{"AlwaysDeny", "ABAC", "Webhook"},
		PolicyFile: file(t, `{"apiVersion": "abac.authorization.kubernetes.io/v1beta1", "kind": "Policy", "spec": {"user": "jo", "namespace": "default", "resource": "pods", "readonly": true}}`),
		WebhookConfigFile: webhook(t, func(_ *http.Request, review *authorizationv1.SubjectAccessReview) {
			review.Status.Allowed = review.Spec.User == "al"
		}),
	}})
	jo := as(t, c, "jo")
	jo.expect(200, "GET /api/v1/namespaces/default/pods", "")
	jo.expect(403, "DELETE /api/v1/namespaces/default/pods", "")
	contains(t, jo.expect(403, "GET /api/v1/pods", ""), "Everything is forbidden.", "No policy matched.")
	as(t, c, "al").expect(200, "GET /api/v1/pods", "")

	open := clustertest.Start(t, cluster.Config{Authorization: auth.AuthorizationOptions{Modes: []string{"AlwaysAllow"}}})
	as(t, open, "jo").expect(200, "GET /api/v1/secrets", "")
	stranger(t, open).expect(401, "GET /api/v1/secrets", "")
}

func TestBadSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	type authn = auth.AuthenticationOptions
	type authz = auth.AuthorizationOptions
	for want, config := range map[string]cluster.Config{
		"choose from Node":           {Authorization: authz{Modes: []string{"rbac"}}},
		"can not be specified":       {Authorization: authz{Modes: []string{"RBAC"}, ConfigFile: "x"}},
		"file: authorizers[0].name":  {Authorization: authz{ConfigFile: file(t, authorizers("{type: RBAC}"))}},
		"file:2: a line must be":     {Authorization: authz{Modes: []string{"ABAC"}, PolicyFile: file(t, "\n{}")}},
		"file: line 2 must be":       {Authentication: authn{TokenFile: file(t, "a,b,c\nhunter2,jo")}},
		"give certificates in PEM":   {Authentication: authn{ClientCAFile: file(t, "hunter2")}},
		"jwt[0].issuer.url":          {Authentication: authn{ConfigFile: file(t, authentication+"jwt: [{issuer: {url: 'http://127.0.0.1'}}]")}},
		"--anonymous-auth cannot be": {Authentication: authn{Anonymous: new(true), ConfigFile: file(t, authentication+"anonymous: {enabled: true}")}},
		"a front proxy needs both":   {Authentication: authn{Proxy: auth.FrontProxy{UserHeaders: []string{"X"}}}},
	} {
		started, err := cluster.Start(t.Context(), config)
		if err == nil {
			t.Errorf("%s: it started (stopping it: %v)", want, started.Close())
		} else if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %q, want %q and no secret", err, want)
		}
	}
}
