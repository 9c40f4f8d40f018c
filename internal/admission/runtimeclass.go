package admission

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	k8sadmission "k8s.io/apiserver/pkg/admission"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// runtimeClass gives a pod the overhead and the placement rules of its RuntimeClass.
type runtimeClass struct {
	classes client.Typed[*nodev1.RuntimeClass]
}

func newRuntimeClass(config Config) k8sadmission.Interface {
	r := runtimeClass{client.RuntimeClasses.On(config.Client)}
	return plugin{mutate: onCreate(r.apply), validate: onCreate(r.check)}
}

// classOf gives an empty class for a pod that names none.
func (r runtimeClass) classOf(ctx context.Context, pod *corev1.Pod) (*nodev1.RuntimeClass, error) {
	if pod.Spec.RuntimeClassName == nil {
		return &nodev1.RuntimeClass{}, nil
	}
	class, err := r.classes.Get(ctx, "", *pod.Spec.RuntimeClassName)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("pod rejected: RuntimeClass %q not found", *pod.Spec.RuntimeClassName)
	}
	return class, err
}

func (r runtimeClass) apply(ctx context.Context, _ string, pod *corev1.Pod) error {
	class, err := r.classOf(ctx, pod)
	if err != nil {
		return err
	}
	if class.Overhead != nil {
		if len(pod.Spec.Overhead) == 0 {
			pod.Spec.Overhead = class.Overhead.PodFixed.DeepCopy()
		}
		if err := checkOverhead(pod, class); err != nil {
			return err
		}
	}
	if class.Scheduling == nil {
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(class.Scheduling.NodeSelector)) {
		required := class.Scheduling.NodeSelector[key]
		if own, set := pod.Spec.NodeSelector[key]; set && own != required {
			return fmt.Errorf("conflict: runtimeClass.scheduling.nodeSelector[%s] = %s; pod.spec.nodeSelector[%s] = %s", key, required, key, own)
		}
		if pod.Spec.NodeSelector == nil {
			pod.Spec.NodeSelector = map[string]string{}
		}
		pod.Spec.NodeSelector[key] = required
	}
	pod.Spec.Tolerations = withoutRedundant(slices.Concat(pod.Spec.Tolerations, class.Scheduling.DeepCopy().Tolerations))
	return nil
}

func (r runtimeClass) check(ctx context.Context, _ string, pod *corev1.Pod) error {
	class, err := r.classOf(ctx, pod)
	if err != nil {
		return err
	}
	return checkOverhead(pod, class)
}

func checkOverhead(pod *corev1.Pod, class *nodev1.RuntimeClass) error {
	switch {
	case class.Overhead == nil && pod.Spec.Overhead != nil:
		return errors.New("pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead")
	case class.Overhead != nil && !equality.Semantic.DeepEqual(pod.Spec.Overhead, class.Overhead.PodFixed):
		return errors.New("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead")
	}
	return nil
}

// withoutRedundant drops each toleration that another implies. Of equal ones the first stays.
func withoutRedundant(all []corev1.Toleration) (kept []corev1.Toleration) {
	for i, t := range all {
		byEarlier := slices.ContainsFunc(kept, func(other corev1.Toleration) bool { return implies(other, t) })
		byLater := slices.ContainsFunc(all[i+1:], func(other corev1.Toleration) bool { return implies(other, t) && !implies(t, other) })
		if !byEarlier && !byLater {
			kept = append(kept, t)
		}
	}
	return kept
}

// implies reports whether wide tolerates all that narrow does, for at least as long.
func implies(wide, narrow corev1.Toleration) bool {
	anyValue := wide.Operator == corev1.TolerationOpExists
	key := wide.Key == narrow.Key || wide.Key == "" && anyValue
	value := anyValue || narrow.Operator != corev1.TolerationOpExists && wide.Value == narrow.Value
	effect := wide.Effect == "" || wide.Effect == narrow.Effect
	duration := wide.TolerationSeconds == nil || narrow.TolerationSeconds != nil && *narrow.TolerationSeconds <= *wide.TolerationSeconds
	return key && value && effect && duration
}
