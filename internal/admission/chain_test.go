package admission

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	k8sadmission "k8s.io/apiserver/pkg/admission"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

func TestBadPluginNamesAreRefused(t *testing.T) {
	for want, config := range map[string]Config{
		`cannot enable admission plugin "AlwaysDeny": Pinnace has only NamespaceLifecycle`: {Enable: []string{"AlwaysDeny"}},
		`cannot disable unknown admission plugin "priority"`:                               {Disable: []string{"priority"}},
		`"Priority" is both enabled and disabled`:                                          {Enable: []string{"Priority"}, Disable: []string{"Priority"}},
	} {
		if _, err := NewChain(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestDisabledPluginDoesNotRun(t *testing.T) {
	for disabled, taints := range map[string]int{"AlwaysDeny": 1, "TaintNodesByCondition": 0} {
		chain, err := NewChain(Config{Disable: []string{disabled, "MutatingAdmissionWebhook"}})
		if err != nil {
			t.Fatal(err)
		}
		node := &corev1.Node{}
		request := k8sadmission.NewAttributesRecord(node, nil, client.Nodes.GroupVersionKind(), "", "a",
			client.Nodes.GroupVersionResource, "", k8sadmission.Create, nil, false, nil)
		if err := chain.(k8sadmission.MutationInterface).Admit(t.Context(), request, nil); err != nil || len(node.Spec.Taints) != taints {
			t.Errorf("without %s: got %v and taints %v, want %d", disabled, err, node.Spec.Taints, taints)
		}
	}
}

func TestRedundantTolerationsAreDropped(t *testing.T) {
	anyValue := corev1.Toleration{Key: "k", Operator: corev1.TolerationOpExists}
	oneValue := corev1.Toleration{Key: "k", Value: "v", Effect: corev1.TaintEffectNoSchedule}
	otherKey := corev1.Toleration{Key: "other", Value: "v"}
	brief := corev1.Toleration{Key: "k", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(5))}
	got := withoutRedundant([]corev1.Toleration{oneValue, otherKey, brief, anyValue, otherKey})
	if want := []corev1.Toleration{otherKey, anyValue}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
