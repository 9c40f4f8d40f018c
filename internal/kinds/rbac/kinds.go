// Package rbac holds the kinds of rbac.authorization.k8s.io.
package rbac

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

// Kinds lists the group's kinds.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{clusterRoleBinding, clusterRole, roleBinding, role}
}

func info(name, resource string, namespaced bool) kinds.Info {
	return kinds.Info{
		GroupVersion: rbacv1.SchemeGroupVersion, Name: name, Resource: resource, Namespaced: namespaced,
		CreateOnUpdate: true,
		ValidName:      func(name string, _ bool) []string { return content.IsPathSegmentName(name) },
	}
}
