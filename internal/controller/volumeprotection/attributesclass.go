package volumeprotection

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1beta1 "k8s.io/api/storage/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// AttributesClassDefinition is the controller that protects the VolumeAttributesClasses that volumes or claims name.
var AttributesClassDefinition = controller.Definition{
	Name: "volumeattributesclass-protection-controller", ServiceAccount: "volumeattributesclass-protection-controller", Start: protectAttributesClasses,
}

var byAttributesClass = &client.Index{Keys: attributesClassesOf}

func attributesClassesOf(obj client.Object) (names []string) {
	switch obj := obj.(type) {
	case *corev1.PersistentVolume:
		names = []string{ptr.Deref(obj.Spec.VolumeAttributesClassName, "")}
	case *corev1.PersistentVolumeClaim:
		names = []string{ptr.Deref(obj.Spec.VolumeAttributesClassName, ""), ptr.Deref(obj.Status.CurrentVolumeAttributesClassName, "")}
		if change := obj.Status.ModifyVolumeStatus; change != nil {
			names = append(names, change.TargetVolumeAttributesClassName)
		}
	}
	slices.Sort(names)
	return controller.Without(slices.Compact(names), "")
}

func protectAttributesClasses(ctx context.Context, env controller.Env) error {
	if !env.Release.Enabled("VolumeAttributesClass") || !env.Release.AtLeast(32) {
		return nil
	}
	users := []client.Resource{client.PersistentVolumes.Resource, client.PersistentVolumeClaims.Resource}
	loop := protect(env, client.VolumeAttributesClasses, "kubernetes.io/vac-protection", func(ctx context.Context, class *storagev1beta1.VolumeAttributesClass) (bool, error) {
		for _, resource := range users {
			if found, err := env.Client.Lookup(ctx, resource, byAttributesClass, class.Name); len(found) > 0 || err != nil {
				return true, err
			}
		}
		return false, nil
	})
	var errs error
	for _, resource := range users {
		errs = errors.Join(errs, env.Client.Subscribe(ctx, resource, func(old, _ client.Object) {
			for _, name := range attributesClassesOf(old) {
				loop.Add(controller.Key{Name: name})
			}
		}))
	}
	return errors.Join(errs, controller.IgnoreNotFound(loop.Start(ctx)))
}
