package admission

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8sadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/warning"

	"github.com/pinnace-k8s/pinnace/internal/api/vpa"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/sizing"
)

// newVerticalAutoscaling gives new pods their recommended size, and checks VerticalPodAutoscalers. It cannot be
// disabled apart from the controller, which would then evict the same pods for ever.
func newVerticalAutoscaling(config Config) k8sadmission.Interface {
	finder := sizing.Finder{Client: config.Client, ResourceOf: func(ref metav1.OwnerReference) (client.Resource, bool) {
		return config.ResourceOf(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind))
	}}
	sizePod := onCreate(func(ctx context.Context, namespace string, pod *corev1.Pod) error {
		return applyRecommendation(ctx, finder, namespace, pod)
	})
	return plugin{
		mutate: func(ctx context.Context, a k8sadmission.Attributes) error {
			if obj, ok := writtenAutoscaler(a); ok {
				if spec, ok := obj.Object["spec"].(map[string]any); ok && spec["updatePolicy"] == nil {
					spec["updatePolicy"] = map[string]any{"updateMode": vpa.Auto}
				}
			}
			return sizePod(ctx, a)
		},
		validate: func(ctx context.Context, a k8sadmission.Attributes) error {
			warnOfSecondAutoscaler(ctx, a)
			return validateAutoscaler(a)
		},
	}
}

func applyRecommendation(ctx context.Context, finder sizing.Finder, namespace string, pod *corev1.Pod) error {
	autoscaler, err := finder.Governor(ctx, namespace, pod)
	if autoscaler == nil {
		return err
	}
	ranges, err := client.LimitRanges.On(finder.Client).List(ctx, namespace)
	if err != nil {
		return err
	}
	changes := sizing.Changes(autoscaler, pod, ranges)
	sizing.Apply(pod, changes)

	var names, updates []string
	for i, container := range pod.Spec.Containers {
		var values []string
		for _, change := range changes {
			if change.Container != i {
				continue
			}
			if values = append(values, string(change.Resource)+" request"); change.Limit != 0 {
				values = append(values, string(change.Resource)+" limit")
			}
		}
		if names = append(names, container.Name); values != nil {
			updates = append(updates, fmt.Sprintf("container %d: %s", i, strings.Join(values, ", ")))
		}
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, sizing.ObservedAnnotation, strings.Join(names, ", "))
	if updates != nil {
		pod.Annotations[sizing.UpdatesAnnotation] = fmt.Sprintf("Pod resources updated by %s: %s", autoscaler.Name, strings.Join(updates, "; "))
	}
	return nil
}

func writtenAutoscaler(a k8sadmission.Attributes) (*unstructured.Unstructured, bool) {
	obj, ok := written[*unstructured.Unstructured](a, k8sadmission.Create, k8sadmission.Update)
	return obj, ok && a.GetResource() == sizing.Autoscalers.GroupVersionResource
}

// validateAutoscaler lets a spec stay as it is, so that one from another autoscaler's time can lose its finalizers.
func validateAutoscaler(a k8sadmission.Attributes) error {
	obj, ok := writtenAutoscaler(a)
	if !ok {
		return nil
	}
	if old, ok := a.GetOldObject().(*unstructured.Unstructured); ok && old != nil && apiequality.Semantic.DeepEqual(old.Object["spec"], obj.Object["spec"]) {
		return nil
	}
	autoscaler, err := vpa.Decode[vpa.Autoscaler](obj)
	if err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("VerticalPodAutoscaler %q cannot be read: %v", obj.GetName(), err))
	}
	if errs := autoscaler.Spec.Validate(); len(errs) > 0 {
		return apierrors.NewInvalid(a.GetKind().GroupKind(), obj.GetName(), errs)
	}
	return nil
}

func warnOfSecondAutoscaler(ctx context.Context, a k8sadmission.Attributes) {
	definition, ok := written[*apiextensionsv1.CustomResourceDefinition](a, k8sadmission.Create)
	if ok && definition.Name == sizing.Autoscalers.GroupResource().String() {
		warning.AddWarning(ctx, "", "Pinnace's built-in autoscaler goes on acting on VerticalPodAutoscalers. "+
			"If you install another, start Pinnace with --controllers '*,-"+sizing.Controller+"'")
	}
}
