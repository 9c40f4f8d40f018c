package rehearsal

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/pinnace-k8s/pinnace/internal/upgrade/check"
)

const (
	definitionKind = "CustomResourceDefinition.apiextensions.k8s.io"
	// nodeLabel lets a pod ask for the node that it had.
	nodeLabel = "rehearsal.pinnace/node"
)

// schedulerInputs are stored, with namespaces, definitions and pods. All else is only tried in a dry run, so no webhook
// configuration or APIService ever takes effect.
var schedulerInputs = []string{
	"Node", "PersistentVolume", "PersistentVolumeClaim", "StorageClass.storage.k8s.io", "CSINode.storage.k8s.io", "CSIDriver.storage.k8s.io",
}

func kindOf(obj check.Object) string { return obj.GroupVersionKind().GroupKind().String() }

func (s *stage) load(ctx context.Context, objects []check.Object) error {
	var foundations, others []check.Object
	for _, obj := range objects {
		switch kind := kindOf(obj); {
		case !isRehearsed(obj):
		case kind == "Namespace" || kind == definitionKind:
			foundations = append(foundations, obj)
		default:
			others = append(others, obj)
		}
	}
	for _, obj := range foundations {
		if err := s.tryAndStore(ctx, obj, true); err != nil {
			return err
		}
	}
	for _, step := range []func() error{
		func() error { return s.addNamespaces(ctx, others) },
		func() error { return s.settle(ctx) },
		s.discover,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return inParallel(others, func(obj check.Object) error {
		return s.tryAndStore(ctx, obj, slices.Contains(schedulerInputs, kindOf(obj)))
	})
}

// addNamespaces makes those that files use and do not define.
func (s *stage) addNamespaces(ctx context.Context, objects []check.Object) error {
	seen := map[string]bool{}
	for _, obj := range objects {
		name := namespaceOf(obj)
		if seen[name] || len(validation.IsDNS1123Label(name)) > 0 {
			continue
		}
		seen[name] = true
		namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}}
		if _, err := s.create(ctx, namespace, false); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

func (s *stage) tryAndStore(ctx context.Context, obj check.Object, store bool) error {
	sent := portable(obj)
	if faults := validation.IsDNS1123Label(namespaceOf(sent)); len(faults) > 0 {
		s.record(obj, check.Refused, fmt.Sprintf("its namespace is not valid: %s", faults[0]))
		return nil
	}
	result, err := s.create(ctx, sent, true)
	if meta.IsNoMatchError(err) {
		s.noteUnserved(obj)
		return nil
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return s.judge(obj, err)
	}
	s.compare(obj, sent, result)
	if !store {
		return nil
	}
	return s.judge(obj, s.store(ctx, obj, sent))
}

func (s *stage) noteUnserved(obj check.Object) {
	kind := obj.GroupVersionKind()
	_, err := s.mapper.RESTMapping(kind.GroupKind())
	// A live object would be converted to a version that is served.
	if !check.IsBuiltIn(kind.Group) || obj.Live && err == nil {
		s.leaveOut(obj)
		return
	}
	s.record(obj, check.Refused, fmt.Sprintf("it does not serve %s in %s. If you turn that API on, say so with --runtime-config and --feature-gates.", kind.Kind, obj.GetAPIVersion()))
}

// compare records the warnings of an answer, and the fields that it lacks.
func (s *stage) compare(obj check.Object, sent *unstructured.Unstructured, result rest.Result) {
	var lost []string
	var accepted map[string]any
	if data, err := result.Raw(); err == nil && json.Unmarshal(data, &accepted) == nil {
		lost = lostFields(sent, accepted)
	}
	for _, warning := range result.Warnings() {
		if kindOf(obj) == "Secret" && strings.HasPrefix(warning.Text, "tls: ") {
			continue // it is about the placeholder
		}
		if field, unknown := strings.CutPrefix(warning.Text, "unknown field "); !unknown {
			s.record(obj, check.NewWarning, warning.Text)
		} else if field = strings.Trim(field, `"`); !slices.Contains(lost, field) && !strings.HasPrefix(field, "status.") {
			lost = append(lost, field)
		}
	}
	for _, field := range lost {
		s.record(obj, check.LostField, field)
	}
}

func (s *stage) store(ctx context.Context, obj check.Object, sent *unstructured.Unstructured) error {
	switch kindOf(obj) {
	case definitionKind:
		unstructured.RemoveNestedField(sent.Object, "spec", "conversion")
	case "Node":
		s.simulate(sent)
	}
	_, err := s.create(ctx, sent, false)
	if apierrors.IsAlreadyExists(err) && kindOf(obj) == "Namespace" {
		patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"labels": sent.GetLabels()}}) // strings only
		_, err = s.objects.Resource(corev1.SchemeGroupVersion.WithResource("namespaces")).Patch(ctx, sent.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}

// simulate makes a Node what it will be once it is upgraded: ready and uncordoned. No agent stands behind it.
func (s *stage) simulate(node *unstructured.Unstructured) {
	status, _ := node.Object["status"].(map[string]any)
	if status["allocatable"] == nil && status["capacity"] == nil {
		return
	}
	status["conditions"] = []any{map[string]any{"type": "Ready", "status": "True", "lastHeartbeatTime": time.Now().Format(time.RFC3339)}}
	if spec, ok := node.Object["spec"].(map[string]any); ok {
		taints, _, _ := unstructured.NestedSlice(spec, "taints")
		delete(spec, "unschedulable")
		spec["taints"] = slices.DeleteFunc(taints, func(taint any) bool {
			fields, _ := taint.(map[string]any)
			return strings.HasPrefix(fmt.Sprint(fields["key"]), "node.kubernetes.io/")
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.nodes[node.GetName()] == "" {
		s.nodes[node.GetName()] = fmt.Sprint(len(s.nodes))
	}
	labels := map[string]string{nodeLabel: s.nodes[node.GetName()]}
	maps.Copy(labels, node.GetLabels())
	node.SetLabels(labels)
}
