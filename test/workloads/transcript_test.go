package workloads

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/yaml"

	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
)

// transcript plays a file of requests and expected outcomes, a line each, against a cluster in which only the
// scheduler acts. NAME may be NAMESPACE/NAME, and an indented line continues the one before.
//
//	create RESOURCE NAME YAML        patch RESOURCE[/SUBRESOURCE] NAME YAML     delete RESOURCE NAME
//	node NAME YAML                   a node with 4 CPUs and 8Gi; keys: labels, allocatable, images, and those of spec
//	pod NAME YAML                    one container; keys: labels, annotations, container, requests, and those of spec
//	REQUEST => refused MESSAGE       REQUEST => warned MESSAGE
//	pinnace: LINE                    left out when the transcript is checked against Kubernetes
//	want RESOURCE NAME YAML          waits until the object has these fields; null means absent
//	bound POD NODE                   pending POD MESSAGE      gone RESOURCE NAME       event POD REASON MESSAGE
type transcript struct {
	t        *testing.T
	api      dynamic.Interface
	mapper   meta.RESTMapper
	warnings []string
	uids     map[string]types.UID // of pods
	settle   func()               // returns when the scheduler has seen all writes so far
}

type yamlMap = map[string]any

func (p *transcript) HandleWarningHeader(_ int, _, text string) {
	p.warnings = append(p.warnings, text)
}

func playTranscript(t *testing.T, path string, config *rest.Config, isPinnace bool, settle func()) {
	p := &transcript{t: t, uids: map[string]types.UID{}, settle: settle}
	config = rest.CopyConfig(config)
	config.QPS, config.WarningHandler, config.WarningHandlerWithContext = -1, p, nil
	p.api = dynamic.NewForConfigOrDie(config)
	p.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(config)))
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq("create serviceaccounts default\n"+strings.ReplaceAll(string(content), "\n  ", " "), "\n") {
		line, onlyPinnace := strings.CutPrefix(line, "pinnace: ")
		if line == "" || line[0] == '#' || onlyPinnace && !isPinnace {
			continue
		}
		if err := p.play(line); err != nil {
			t.Fatalf("%s\n%v", line, err)
		}
	}
}

func (p *transcript) play(line string) error {
	request, outcome, _ := strings.Cut(line, " => ")
	p.warnings = nil
	err := p.do(request)
	p.settle()
	switch kind, message, _ := strings.Cut(outcome, " "); {
	case kind == "refused" && (err == nil || err.Error() != message):
		return fmt.Errorf("got: %v", err) //nolint:errorlint // it may be nil
	case kind == "refused":
		return nil
	case kind == "warned" && err == nil && !slices.Contains(p.warnings, message):
		return fmt.Errorf("got the warnings %q", p.warnings)
	}
	return err
}

func (p *transcript) do(line string) error {
	words := append(strings.SplitN(line, " ", 3), "")
	verb, subject, rest := words[0], words[1], words[2]
	name, body, _ := strings.Cut(rest, " ")
	switch verb {
	case "node":
		return p.addNode(subject, p.parse(rest))
	case "pod":
		return p.addPod(subject, p.parse(rest))
	case "create":
		return p.create(subject, name, p.parse(body))
	case "patch":
		return p.patch(subject, name, p.parse(body))
	case "delete":
		resource, name, _ := p.locate(subject, name)
		return resource.Delete(p.t.Context(), name, *metav1.NewDeleteOptions(0))
	case "want":
		return p.want(subject, name, p.parse(body))
	case "gone":
		return p.want(subject, name, nil)
	case "bound":
		return p.want("pods", subject, yamlMap{"spec": yamlMap{"nodeName": rest}})
	case "pending":
		condition := yamlMap{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": rest}
		return p.want("pods", subject, yamlMap{"spec": yamlMap{"nodeName": nil}, "status": yamlMap{"conditions": []any{condition}}})
	case "event":
		return p.wantEvent(subject, name, body)
	}
	return fmt.Errorf("unknown verb %q", verb)
}

func (p *transcript) parse(text string) yamlMap {
	parsed := yamlMap{}
	if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
		p.t.Fatalf("%s: %v", text, err)
	}
	return parsed
}

func (p *transcript) locate(resource, path string) (dynamic.ResourceInterface, string, schema.GroupVersionKind) {
	kind, err := p.mapper.KindFor(schema.GroupVersionResource{Resource: resource})
	if err != nil {
		p.t.Fatal(err)
	}
	mapping, err := p.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		p.t.Fatal(err)
	}
	namespace, name, qualified := strings.Cut(path, "/")
	if !qualified {
		namespace, name = metav1.NamespaceDefault, path
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	return p.api.Resource(mapping.Resource).Namespace(namespace), name, kind
}

func (p *transcript) create(resourceName, path string, content yamlMap) error {
	resource, name, kind := p.locate(resourceName, path)
	obj := &unstructured.Unstructured{Object: content}
	obj.SetGroupVersionKind(kind)
	obj.SetName(name)
	created, err := resource.Create(p.t.Context(), obj, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	p.uids[path] = created.GetUID()
	p.t.Cleanup(func() { removeByForce(resource, name) }) // Kubernetes itself is shared by all transcripts
	return nil
}

func removeByForce(resource dynamic.ResourceInterface, name string) {
	ctx := context.Background()
	_, _ = resource.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	_ = resource.Delete(ctx, name, *metav1.NewDeleteOptions(0))
	if left, err := resource.Get(ctx, name, metav1.GetOptions{}); err == nil && left.GetKind() == "Namespace" {
		delete(left.Object, "spec")
		_, _ = resource.Update(ctx, left, metav1.UpdateOptions{}, "finalize")
	}
}

func (p *transcript) patch(target, path string, content yamlMap) error {
	route := strings.Split(target, "/")
	resource, name, _ := p.locate(route[0], path)
	patch, err := json.Marshal(content)
	if err == nil {
		_, err = resource.Patch(p.t.Context(), name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, route[1:]...)
	}
	return err
}

// takeField removes a key from a shorthand, and returns its mapping over the defaults.
func takeField(shorthand yamlMap, key string, defaults yamlMap) yamlMap {
	given, _ := shorthand[key].(yamlMap)
	delete(shorthand, key)
	maps.Copy(defaults, given)
	return defaults
}

func (p *transcript) addNode(name string, spec yamlMap) error {
	labels := takeField(spec, "labels", yamlMap{"kubernetes.io/hostname": name})
	size := takeField(spec, "allocatable", yamlMap{"cpu": "4", "memory": "8Gi", "pods": "110"})
	status := yamlMap{"capacity": size, "allocatable": size, "images": spec["images"]}
	delete(spec, "images")
	taints := spec["taints"]
	if err := p.create("nodes", name, yamlMap{"metadata": yamlMap{"labels": labels}, "spec": spec, "status": status}); err != nil {
		return err
	}
	return p.patch("nodes", name, yamlMap{"spec": yamlMap{"taints": taints}}) // without the one that says it is not ready
}

func (p *transcript) addPod(name string, spec yamlMap) error {
	metadata := yamlMap{"labels": takeField(spec, "labels", yamlMap{}), "annotations": takeField(spec, "annotations", yamlMap{})}
	container := yamlMap{"name": "app", "image": "app", "resources": yamlMap{"requests": takeField(spec, "requests", yamlMap{})}}
	spec["containers"] = []any{takeField(spec, "container", container)}
	return p.create("pods", name, yamlMap{"metadata": metadata, "spec": spec})
}

func (p *transcript) await(look func(ctx context.Context) (seen any, ok bool)) error {
	var last any
	err := wait.PollUntilContextTimeout(p.t.Context(), 10*time.Millisecond, clustertest.Patience, true, func(context.Context) (ok bool, _ error) {
		last, ok = look(p.t.Context())
		return ok, nil
	})
	if err != nil {
		text, _ := json.Marshal(last)
		return fmt.Errorf("last saw %s", text)
	}
	return nil
}

func (p *transcript) want(resourceName, path string, wanted yamlMap) error {
	resource, name, _ := p.locate(resourceName, path)
	return p.await(func(ctx context.Context) (any, bool) {
		obj, err := resource.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err.Error(), wanted == nil && apierrors.IsNotFound(err)
		}
		obj.SetManagedFields(nil)
		return obj, wanted != nil && hasFields(obj.Object, wanted)
	})
}

// wantEvent takes $NAME in a message for that pod's UID.
func (p *transcript) wantEvent(pod, reason, message string) error {
	events, _, _ := p.locate("events", pod)
	message = os.Expand(message, func(name string) string { return string(p.uids[name]) })
	return p.await(func(ctx context.Context) (any, bool) {
		list, err := events.List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(p.uids[pod])})
		return list, err == nil && slices.ContainsFunc(list.Items, func(event unstructured.Unstructured) bool {
			return hasFields(event.Object, yamlMap{"reason": reason, "message": message, "reportingComponent": "default-scheduler"})
		})
	})
}

// hasFields reports whether a value has all of the wanted fields. A list must have a match for each wanted item.
func hasFields(value, wanted any) bool {
	switch wanted := wanted.(type) {
	case yamlMap:
		mapping, _ := value.(yamlMap)
		for key := range wanted {
			if !hasFields(mapping[key], wanted[key]) {
				return false
			}
		}
		return true
	case []any:
		list, _ := value.([]any)
		return !slices.ContainsFunc(wanted, func(item any) bool {
			return !slices.ContainsFunc(list, func(candidate any) bool { return hasFields(candidate, item) })
		})
	}
	return fmt.Sprint(value) == fmt.Sprint(wanted)
}
