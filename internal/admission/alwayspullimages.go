package admission

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	k8sadmission "k8s.io/apiserver/pkg/admission"
)

// newAlwaysPullImages keeps a pod from using an image that only another's login has brought to the node.
func newAlwaysPullImages(Config) k8sadmission.Interface {
	return plugin{
		mutate: func(_ context.Context, a k8sadmission.Attributes) error {
			for _, use := range newImageUses(a) {
				*use.policy = corev1.PullAlways
			}
			return nil
		},
		validate: func(_ context.Context, a k8sadmission.Attributes) error {
			var errs field.ErrorList
			for _, use := range newImageUses(a) {
				if *use.policy != corev1.PullAlways {
					errs = append(errs, field.NotSupported(use.path, *use.policy, []corev1.PullPolicy{corev1.PullAlways}))
				}
			}
			return forbidden(a, errs.ToAggregate())
		},
	}
}

type imageUse struct {
	image  string
	policy *corev1.PullPolicy
	path   *field.Path
}

// newImageUses leaves out the images that a pod had before, so that one which is older than the plugin can be updated.
func newImageUses(a k8sadmission.Attributes) []imageUse {
	pod, isPod := a.GetObject().(*corev1.Pod)
	if !isPod || a.GetSubresource() != "" && a.GetSubresource() != "ephemeralcontainers" {
		return nil
	}
	old, isUpdate := a.GetOldObject().(*corev1.Pod)
	if !isUpdate {
		return imageUses(pod)
	}
	before := imageUses(old)
	return slices.DeleteFunc(imageUses(pod), func(use imageUse) bool {
		return slices.ContainsFunc(before, func(earlier imageUse) bool { return earlier.image == use.image && *earlier.policy == *use.policy })
	})
}

func imageUses(pod *corev1.Pod) (uses []imageUse) {
	add := func(list string, i int, image string, policy *corev1.PullPolicy) {
		uses = append(uses, imageUse{image, policy, field.NewPath("spec", list).Index(i).Child("imagePullPolicy")})
	}
	for i, c := range pod.Spec.InitContainers {
		add("initContainers", i, c.Image, &pod.Spec.InitContainers[i].ImagePullPolicy)
	}
	for i, c := range pod.Spec.Containers {
		add("containers", i, c.Image, &pod.Spec.Containers[i].ImagePullPolicy)
	}
	for i, c := range pod.Spec.EphemeralContainers {
		add("ephemeralContainers", i, c.Image, &pod.Spec.EphemeralContainers[i].ImagePullPolicy)
	}
	return uses
}
