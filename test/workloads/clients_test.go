package workloads

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/client/remote"
	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

var clientKubeconfig = flag.String("client-kubeconfig", "", "also test the HTTP client against this throw-away API server, which must run no controllers")

// clientCase is a client, a namespace of its own, and another user's way to the same server.
type clientCase struct {
	*testing.T
	client    client.Interface
	namespace string
	other     dynamic.Interface
	// impersonated, if set, is whom a signing request asked to act as. Pinnace's server does not honour that.
	impersonated *atomic.Value
}

// TestClients holds both implementations of client.Interface to one contract.
func TestClients(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t, cluster.Config{Controllers: []string{}})
	overHTTP := func(config *rest.Config) client.Interface {
		connected, err := remote.New(t.Context(), config)
		succeed(t, err)
		return connected
	}
	var impersonated atomic.Value
	observed := c.RESTConfig()
	observed.Wrap(func(next http.RoundTripper) http.RoundTripper { return impersonationObserver{next, &impersonated} })
	implementations := map[string]clientCase{
		"local":  {client: c.Client(), other: c.Dynamic},
		"remote": {client: overHTTP(observed), other: c.Dynamic, impersonated: &impersonated},
	}
	if *clientKubeconfig != "" {
		config, err := clientcmd.BuildConfigFromFlags("", *clientKubeconfig)
		succeed(t, err)
		implementations["kubernetes"] = clientCase{client: overHTTP(config), other: dynamic.NewForConfigOrDie(config)}
	}
	for implementation, base := range implementations {
		for name, test := range map[string]func(clientCase){
			"reads follow writes": clientCase.readsFollowWrites, "lists and indexes": clientCase.listsAndIndexes,
			"subscription": clientCase.subscription, "errors": clientCase.statusErrors, "subresources": clientCase.subresources,
			"identity": clientCase.identity, "custom resources": clientCase.customResources,
		} {
			t.Run(implementation+"/"+name, func(t *testing.T) {
				t.Parallel()
				own := base
				own.T, own.namespace = t, "client-"+rand.String(8)
				_, err := client.Namespaces.On(own.client).Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: own.namespace}})
				succeed(t, err)
				test(own)
			})
		}
	}
}

func (c clientCase) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: c.namespace, Name: name}
}

func (c clientCase) configMaps() client.Typed[*corev1.ConfigMap] {
	return client.ConfigMaps.On(c.client)
}

func (c clientCase) store(name, value string) *corev1.ConfigMap {
	created, err := c.configMaps().Create(c.Context(), &corev1.ConfigMap{ObjectMeta: c.meta(name), Data: map[string]string{"k": value}})
	succeed(c, err)
	return created
}

func (c clientCase) change(name, patch string) {
	_, err := c.configMaps().Patch(c.Context(), "", c.namespace, name, types.MergePatchType, []byte(patch))
	succeed(c, err)
}

func (c clientCase) remove(name string) {
	succeed(c, c.configMaps().Delete(c.Context(), c.namespace, name, metav1.DeleteOptions{}))
}

func (c clientCase) wantValue(name, want string) {
	c.Helper()
	got := "nothing"
	if stored, err := c.configMaps().Get(c.Context(), c.namespace, name); !apierrors.IsNotFound(err) {
		succeed(c, err)
		got = stored.Data["k"] + stored.Kind
	}
	if got != want {
		c.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

func (c clientCase) readsFollowWrites() {
	for range 20 {
		edited := c.store("a", "created").DeepCopy()
		c.wantValue("a", "created")
		edited.Data["k"] = "updated"
		before := edited.DeepCopy()
		if _, err := c.configMaps().Update(c.Context(), edited); err != nil || !equality.Semantic.DeepEqual(edited, before) {
			c.Fatalf("got %v, and the argument became %v", err, edited)
		}
		c.wantValue("a", "updated")
		c.remove("a")
		c.wantValue("a", "nothing")

		c.store("held", "created")
		c.change("held", `{"data":{"k":"patched"},"metadata":{"finalizers":["example.com/hold"]}}`)
		c.remove("held")
		c.wantValue("held", "patched")
		c.change("held", `{"metadata":{"finalizers":null}}`)
		c.wantValue("held", "nothing")
	}
	_, err := c.other.Resource(client.ConfigMaps.GroupVersionResource).Namespace(c.namespace).Create(c.Context(),
		&unstructured.Unstructured{Object: yamlMap{"apiVersion": "v1", "kind": "ConfigMap", "metadata": yamlMap{"name": "foreign"}}}, metav1.CreateOptions{})
	succeed(c, err)
	_, err = c.configMaps().GetLatest(c.Context(), c.namespace, "foreign")
	succeed(c, err)
}

func (c clientCase) listsAndIndexes() {
	byValue := &client.Index{Keys: func(obj client.Object) []string {
		return []string{obj.GetNamespace() + obj.(*corev1.ConfigMap).Data["k"]}
	}}
	names := func(found []*corev1.ConfigMap, err error) (names []string) {
		succeed(c, err)
		for _, item := range found {
			names = append(names, item.Name)
		}
		return names
	}
	red := func() string {
		return fmt.Sprint(slices.Sorted(slices.Values(names(c.configMaps().Lookup(c.Context(), byValue, c.namespace+"red")))))
	}
	c.store("c", "red")
	c.store("a", "red")
	c.store("b", "blue")
	got := fmt.Sprint(names(c.configMaps().List(c.Context(), c.namespace))) + red()
	c.change("b", `{"data":{"k":"red"}}`)
	c.change("c", `{"data":{"k":"blue"}}`)
	c.remove("a")
	if got, want := got+red(), "[a b c][a c][b]"; got != want {
		c.Errorf("got %s, want %s", got, want)
	}
}

func (c clientCase) subscription() {
	var mu sync.Mutex
	var seen []string
	value := func(obj *corev1.ConfigMap) string {
		if obj == nil {
			return ""
		}
		return obj.Data["k"]
	}
	want := func(changes string) {
		c.Helper()
		mu.Lock()
		defer mu.Unlock()
		if got := strings.Join(seen, " "); got != changes {
			c.Fatalf("saw %q, want %q", got, changes)
		}
	}
	c.store("a", "1")
	succeed(c, c.configMaps().Subscribe(c.Context(), func(old, current *corev1.ConfigMap) {
		if old != nil && old.Namespace == c.namespace || current != nil && current.Namespace == c.namespace {
			_, _ = c.configMaps().List(context.Background(), c.namespace) // a handler may read
			mu.Lock()
			defer mu.Unlock()
			seen = append(seen, value(old)+">"+value(current))
		}
	}))
	want(">1")
	c.change("a", `{"data":{"k":"2"}}`)
	c.change("a", `{"data":{"k":"2"}}`)
	c.remove("a")
	want(">1 1>2 2>")
}

func (c clientCase) statusErrors() {
	stale := c.store("a", "1")
	c.change("a", `{"data":{"k":"2"}}`)
	_, conflict := c.configMaps().Update(c.Context(), stale)
	_, exists := c.configMaps().Create(c.Context(), &corev1.ConfigMap{ObjectMeta: c.meta("a")})
	_, invalid := c.configMaps().Create(c.Context(), &corev1.ConfigMap{ObjectMeta: c.meta("UPPER")})
	_, missing := c.configMaps().GetLatest(c.Context(), c.namespace, "b")
	absent := client.Resource{GroupVersionResource: schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "nones"}, Kind: "None"}
	_, unserved := c.client.Get(c.Context(), absent, "", "a")
	if listed, err := c.client.List(c.Context(), absent, ""); len(listed) > 0 || err != nil {
		c.Errorf("an API that is not served lists %v and %v, want nothing", listed, err)
	}
	other := c.configMaps().Delete(c.Context(), c.namespace, "a", metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions("other")})
	var got []metav1.StatusReason
	for _, err := range []error{conflict, exists, invalid, missing, unserved, other} {
		got = append(got, apierrors.ReasonForError(err))
	}
	if want := "[Conflict AlreadyExists Invalid NotFound NotFound Conflict]"; fmt.Sprint(got) != want {
		c.Errorf("got %v, want %s", got, want)
	}
}

func (c clientCase) subresources() {
	accounts, pods := client.ServiceAccounts.On(c.client), client.Pods.On(c.client)
	_, err := accounts.Create(c.Context(), &corev1.ServiceAccount{ObjectMeta: c.meta("default")})
	succeed(c, err)
	answer, err := accounts.Post(c.Context(), "token", c.namespace, "default", &authenticationv1.TokenRequest{})
	if request, _ := answer.(*authenticationv1.TokenRequest); request == nil || request.Status.Token == "" {
		c.Fatalf("got %#v and %v, want a token", answer, err)
	}
	pod := podRequesting("p", 100)
	pod.Namespace = c.namespace
	_, err = pods.Create(c.Context(), pod)
	succeed(c, err)
	_, err = pods.Get(c.Context(), c.namespace, "p")
	succeed(c, err)
	_, err = pods.Post(c.Context(), "binding", c.namespace, "p", &corev1.Binding{ObjectMeta: c.meta("p"), Target: corev1.ObjectReference{Name: "a"}})
	succeed(c, err)
	pod, err = pods.Get(c.Context(), c.namespace, "p")
	succeed(c, err)
	pod = pod.DeepCopy()
	pod.Status.Message = "noted"
	_, err = pods.UpdateStatus(c.Context(), pod)
	succeed(c, err)
	if pod, err = pods.Get(c.Context(), c.namespace, "p"); err != nil || pod.Spec.NodeName != "a" || pod.Status.Message != "noted" {
		c.Errorf("got %v and %v", pod, err)
	}
	succeed(c, pods.Delete(c.Context(), c.namespace, "p", metav1.DeleteOptions{}))
}

func (c clientCase) identity() {
	c.wantValue("a", "nothing")
	derived := c
	derived.client = c.client.As(client.Identity{User: "someone", Groups: []string{"system:masters"}, Manager: "their-tool"})
	if manager := derived.store("a", "1").ManagedFields[0].Manager; manager != "their-tool" {
		c.Errorf("the field manager is %q", manager)
	}
	c.wantValue("a", "1")

	// The server writes into a signing request who sent it.
	der, err := x509.CreateCertificateRequest(nil, &x509.CertificateRequest{}, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	succeed(c, err)
	requests := client.Resource{GroupVersionResource: certificatesv1.SchemeGroupVersion.WithResource("certificatesigningrequests"), Kind: "CertificateSigningRequest"}
	answer, err := derived.client.Create(c.Context(), requests, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: c.namespace},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request:    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
			SignerName: "example.com/signer", Usages: []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth},
		},
	})
	succeed(c, err)
	user := answer.(*certificatesv1.CertificateSigningRequest).Spec.Username
	if c.impersonated != nil {
		user, _ = c.impersonated.Load().(string)
	}
	if user != "someone" {
		c.Errorf("the client acts as %q", user)
	}
}

type impersonationObserver struct {
	next http.RoundTripper
	user *atomic.Value
}

func (o impersonationObserver) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.HasSuffix(request.URL.Path, "/certificatesigningrequests") {
		o.user.Store(request.Header.Get("Impersonate-User"))
	}
	return o.next.RoundTrip(request)
}

func (c clientCase) customResources() {
	var mu sync.Mutex
	var served []client.Resource
	succeed(c, c.client.SubscribeResources(c.Context(), func(resources []client.Resource) {
		mu.Lock()
		defer mu.Unlock()
		served = resources
	}))
	wantServed := func(r client.Resource, want bool) {
		clustertest.Eventually(c, func() error {
			mu.Lock()
			defer mu.Unlock()
			if slices.Contains(served, r) != want {
				return fmt.Errorf("%v served: %t", r, !want)
			}
			return nil
		})
	}
	wantServed(client.Resource{GroupVersionResource: appsv1.SchemeGroupVersion.WithResource("deployments"), Kind: "Deployment", Namespaced: true}, true)

	group := c.namespace + ".example.com"
	widgets := client.Resource{GroupVersionResource: schema.GroupVersionResource{Group: group, Version: "v1", Resource: "widgets"}, Kind: "Widget", Namespaced: true}
	definition := &unstructured.Unstructured{}
	succeed(c, yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%s},
  spec: {group: %[1]s, scope: Namespaced, names: {plural: widgets, kind: Widget},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, group), definition))
	definitions := c.other.Resource(definition.GroupVersionKind().GroupVersion().WithResource("customresourcedefinitions"))
	_, err := definitions.Create(c.Context(), definition, metav1.CreateOptions{})
	succeed(c, err)
	wantServed(widgets, true)

	widget := &unstructured.Unstructured{}
	widget.SetGroupVersionKind(widgets.GroupVersionKind())
	widget.SetNamespace(c.namespace)
	widget.SetName("w")
	_, err = c.client.List(c.Context(), widgets, "")
	succeed(c, err)
	_, err = c.client.Create(c.Context(), widgets, widget)
	succeed(c, err)
	if got, err := c.client.Get(c.Context(), widgets, c.namespace, "w"); err != nil || got.(*unstructured.Unstructured).GetKind() != "Widget" {
		c.Errorf("got %v and %v", got, err)
	}
	succeed(c, c.client.Delete(c.Context(), widgets, c.namespace, "w", metav1.DeleteOptions{}))
	if _, err := c.client.Get(c.Context(), widgets, c.namespace, "w"); !apierrors.IsNotFound(err) {
		c.Errorf("after its deletion, got %v", err)
	}
	succeed(c, definitions.Delete(c.Context(), definition.GetName(), metav1.DeleteOptions{}))
	wantServed(widgets, false)
}
