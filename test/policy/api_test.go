package policy

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

const namespace = "team"

var (
	dryRun        = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	clusterScoped = []string{
		"Namespace", "Node", "PriorityClass", "CustomResourceDefinition", "MutatingWebhookConfiguration",
		"ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
	}
)

// api writes objects that are given as YAML, in one namespace, and keeps the warnings that it gets.
type api struct {
	t       testing.TB
	config  *rest.Config
	typed   kubernetes.Interface
	dynamic dynamic.Interface

	mu       sync.Mutex
	warnings []string
}

func newAPI(t testing.TB, config *rest.Config) *api {
	a := &api{t: t, config: rest.CopyConfig(config)}
	a.config.WarningHandler = a
	a.typed, a.dynamic = kubernetes.NewForConfigOrDie(a.config), dynamic.NewForConfigOrDie(a.config)
	return a
}

// connect returns once the namespace takes pods.
func connect(t testing.TB, config *rest.Config) *api {
	a := newAPI(t, config)
	a.create(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {checked: "yes"}}}`, namespace)
	eventually(t, func() error {
		_, err := a.typed.CoreV1().ServiceAccounts(namespace).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	return a
}

func (a *api) HandleWarningHeader(_ int, _, text string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.warnings = append(a.warnings, text)
}

// wantWarnings checks the warnings since it was last called.
func (a *api) wantWarnings(want ...string) {
	a.t.Helper()
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.Equal(a.warnings, want) {
		a.t.Errorf("got warnings %q, want %q", a.warnings, want)
	}
	a.warnings = nil
}

func (a *api) parse(text string) *unstructured.Unstructured {
	a.t.Helper()
	obj := &unstructured.Unstructured{}
	a.check(yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", " ")), obj))
	return obj
}

func (a *api) collectionOf(obj *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	if slices.Contains(clusterScoped, obj.GetKind()) {
		return a.dynamic.Resource(resource)
	}
	return a.dynamic.Resource(resource).Namespace(namespace)
}

func (a *api) createWith(options metav1.CreateOptions, text string) (*unstructured.Unstructured, error) {
	obj := a.parse(text)
	options.FieldValidation = metav1.FieldValidationStrict
	return a.collectionOf(obj).Create(a.t.Context(), obj, options)
}

func (a *api) try(text string) error {
	_, err := a.createWith(metav1.CreateOptions{}, text)
	return err
}

func (a *api) create(format string, args ...any) *unstructured.Unstructured {
	a.t.Helper()
	obj, err := a.createWith(metav1.CreateOptions{}, fmt.Sprintf(format, args...))
	a.check(err)
	return obj
}

func (a *api) patch(obj *unstructured.Unstructured, mergePatch string, subresource ...string) error {
	body, err := yaml.YAMLToJSON([]byte(mergePatch))
	a.check(err)
	_, err = a.collectionOf(obj).Patch(a.t.Context(), obj.GetName(), types.MergePatchType, body, metav1.PatchOptions{}, subresource...)
	return err
}

func (a *api) remove(obj *unstructured.Unstructured) error {
	return a.collectionOf(obj).Delete(a.t.Context(), obj.GetName(), metav1.DeleteOptions{})
}

func (a *api) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

// wantRefusal checks an error's code and message. A message that ends in "…" is the start of the whole.
func (a *api) wantRefusal(err error, code int32, message string) {
	a.t.Helper()
	status, ok := err.(apierrors.APIStatus)
	if !ok {
		a.t.Errorf("got %v, want %d: %s", err, code, message)
		return
	}
	got := status.Status()
	beginning, open := strings.CutSuffix(message, "…")
	matches := got.Message == message || open && strings.HasPrefix(got.Message, beginning)
	if got.Code != code || !matches {
		a.t.Errorf("got %d: %s\nwant %d: %s", got.Code, got.Message, code, message)
	}
}

// defineWidgets serves a custom resource in two versions.
func (a *api) defineWidgets() {
	a.t.Helper()
	const schema = `{openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}, color: {type: string, default: red}}}}}}`
	a.create(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {
		group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [
			{name: v1, served: true, storage: true, schema: %[1]s}, {name: v2, served: true, storage: false, schema: %[1]s}]}}`, schema)
	eventually(a.t, func() error {
		_, err := a.collectionOf(a.parse(widget("any", 0))).List(a.t.Context(), metav1.ListOptions{})
		return err
	})
}

func widget(name string, size int) string {
	return fmt.Sprintf(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: %s}, spec: {size: %d}}`, name, size)
}

func configMap(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}`, name)
}

func pod(name, spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {%s}}`, name, spec)
}

// wantReplicaFailure makes a ReplicaSet, and waits for its controller to report that a pod was refused.
func (a *api) wantReplicaFailure(podSpec, cause string) {
	a.t.Helper()
	a.create(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web}, spec: {
		selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {%s}}}}`, podSpec)
	eventually(a.t, func() error {
		set, err := a.typed.AppsV1().ReplicaSets(namespace).Get(a.t.Context(), "web", metav1.GetOptions{})
		if err == nil && (len(set.Status.Conditions) != 1 || !strings.Contains(set.Status.Conditions[0].Message, cause)) {
			return fmt.Errorf("conditions %v lack %q", set.Status.Conditions, cause)
		}
		return err
	})
}
