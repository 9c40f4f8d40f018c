package podspec

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// ValidateAnnotations checks those annotations of a pod that have a meaning. Old is nil on create.
func ValidateAnnotations(r *kinds.Request, pod, old *corev1.Pod) field.ErrorList {
	c, path := checker{request: r, spec: &pod.Spec}, field.NewPath("metadata", "annotations")
	c.annotations(pod.Annotations, path)
	if old == nil || maps.Equal(pod.Annotations, old.Annotations) {
		return c.Errors
	}
	for _, key := range slices.Sorted(maps.Keys(old.Annotations)) {
		if value, kept := pod.Annotations[key]; !kept || value != old.Annotations[key] {
			c.fixedAnnotation(path, key, "remove or update")
		}
	}
	for _, key := range slices.Sorted(maps.Keys(pod.Annotations)) {
		if _, had := old.Annotations[key]; !had {
			c.fixedAnnotation(path, key, "add")
		}
	}
	return c.Errors
}

func (c *checker) fixedAnnotation(path *field.Path, key, change string) {
	switch {
	case strings.HasPrefix(key, appArmorPrefix):
		c.Forbid(path.Key(key), "may not "+change+" AppArmor annotations")
	case key == corev1.MirrorPodAnnotationKey:
		c.Forbid(path.Key(key), "may not "+change+" mirror pod annotation")
	}
}

func (c *checker) annotations(annotations map[string]string, path *field.Path) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		switch value := annotations[key]; {
		case key == corev1.MirrorPodAnnotationKey && c.spec.NodeName == "":
			c.Invalid(path.Key(key), value, "must set spec.nodeName if mirror pod annotation is set")
		case key == corev1.TolerationsAnnotationKey && value != "":
			var tolerations []corev1.Toleration
			if err := json.Unmarshal([]byte(value), &tolerations); err != nil {
				c.Invalid(path, key, err.Error())
				continue
			}
			c.Add(ValidateTolerations(tolerations, path.Child(key))...)
		case key == corev1.PodDeletionCost && c.request.Enabled("PodDeletionCost") && !isDeletionCost(value):
			c.Invalid(path.Key(key), value, "must be a 32bit integer")
		case key == podSeccompAnnotation || strings.HasPrefix(key, seccompPrefix):
			if named := parseSeccompProfile(value); named.kind == "" {
				c.Invalid(path.Child(key), value, "must be a valid seccomp profile")
			} else {
				c.descendingPath(path.Child(key), named.localName)
			}
		case strings.HasPrefix(key, appArmorPrefix):
			c.appArmorAnnotation(path.Key(key), strings.TrimPrefix(key, appArmorPrefix), value)
		}
	}
}

// isDeletionCost accepts a 32-bit integer with no plus sign and no leading zero.
func isDeletionCost(value string) bool {
	_, err := strconv.ParseInt(value, 10, 32)
	return err == nil && (value == "0" || value[0] != '+' && value[0] != '0')
}

func (c *checker) appArmorAnnotation(path *field.Path, container, value string) {
	if !slices.ContainsFunc(slices.Collect(Containers(c.spec)), func(found *corev1.Container) bool { return found.Name == container }) {
		c.Invalid(path, container, "container not found")
	}
	if value != "" && parseProfile(value).kind == "" {
		c.Invalid(path, value, fmt.Sprintf("invalid AppArmor profile name: %q", value))
	}
}
