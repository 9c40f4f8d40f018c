package podenv

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Facts are what the downward API can say about a pod.
type Facts struct {
	Pod         *corev1.Pod
	HostIP      string
	PodIPs      []string
	Allocatable corev1.ResourceList // stands in for a limit that a container lacks
}

// Field returns the value at a fieldRef path.
func (f Facts) Field(path string) (string, error) {
	pod := f.Pod
	if field, key, found := strings.Cut(path, "['"); found && strings.HasSuffix(key, "']") {
		key = strings.TrimSuffix(key, "']")
		switch field {
		case "metadata.labels":
			return pod.Labels[key], nil
		case "metadata.annotations":
			return pod.Annotations[key], nil
		}
	}
	switch path {
	case "metadata.name":
		return pod.Name, nil
	case "metadata.namespace":
		return pod.Namespace, nil
	case "metadata.uid":
		return string(pod.UID), nil
	case "metadata.labels":
		return quotedLines(pod.Labels), nil
	case "metadata.annotations":
		return quotedLines(pod.Annotations), nil
	case "spec.nodeName", "spec.host":
		return pod.Spec.NodeName, nil
	case "spec.serviceAccountName":
		return pod.Spec.ServiceAccountName, nil
	case "status.hostIP", "status.hostIPs":
		return f.HostIP, nil
	case "status.podIP":
		return strings.Join(f.PodIPs[:min(1, len(f.PodIPs))], ""), nil
	case "status.podIPs":
		return strings.Join(f.PodIPs, ","), nil
	}
	return "", fmt.Errorf("unsupported fieldPath: %v", path)
}

func quotedLines(pairs map[string]string) string {
	var lines []string
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		lines = append(lines, key+"="+strconv.Quote(pairs[key]))
	}
	return strings.Join(lines, "\n")
}

// Resource returns a request or limit in units of the selector's divisor, rounded up. A selector that names no
// container means the one called asker.
func (f Facts) Resource(selector *corev1.ResourceFieldSelector, asker string) (string, error) {
	name := cmp.Or(selector.ContainerName, asker)
	containers := slices.Concat(f.Pod.Spec.InitContainers, f.Pod.Spec.Containers)
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == name })
	if i < 0 {
		return "", fmt.Errorf("container %s not found", name)
	}
	side, what, _ := strings.Cut(selector.Resource, ".")
	resourceName := corev1.ResourceName(what)
	var amount resource.Quantity
	switch side {
	case "requests":
		amount = containers[i].Resources.Requests[resourceName]
	case "limits":
		if amount = containers[i].Resources.Limits[resourceName]; amount.IsZero() {
			amount = f.Allocatable[resourceName]
		}
	default:
		return "", fmt.Errorf("unsupported container resource : %v", selector.Resource)
	}
	divisor := selector.Divisor
	if divisor.IsZero() {
		divisor = *resource.NewQuantity(1, resource.DecimalSI)
	}
	whole, unit := amount.Value(), divisor.Value()
	if resourceName == corev1.ResourceCPU {
		whole, unit = amount.MilliValue(), divisor.MilliValue()
	}
	return strconv.FormatInt((whole+unit-1)/unit, 10), nil
}
