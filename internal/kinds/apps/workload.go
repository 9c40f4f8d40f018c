package apps

import (
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

const defaultRevisionHistory = 10

func workloadInfo(name, resource, shortName string) kinds.Info {
	return kinds.Info{
		GroupVersion: appsv1.SchemeGroupVersion, Name: name, Resource: resource,
		ShortNames: []string{shortName}, Categories: []string{"all"}, Namespaced: true,
	}
}

// scaleOf gives a workload's scale.
func scaleOf(wanted *int32, current int32, selector *metav1.LabelSelector) (int32, int32, string, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return 0, 0, "", err
	}
	return *wanted, current, parsed.String(), nil
}
