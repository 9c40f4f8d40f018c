// Package usage works out what objects use of a ResourceQuota, for admission and for the controller alike.
package usage

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const countPrefix = "count/"

var deviceClaims = schema.GroupResource{Group: "resource.k8s.io", Resource: "resourceclaims"}

// ResourceFor returns the resource whose objects use up an entry of a quota, if there is one.
func ResourceFor(name corev1.ResourceName) (schema.GroupResource, bool) {
	text := string(name)
	if counted, ok := strings.CutPrefix(text, countPrefix); ok {
		found := schema.ParseGroupResource(counted)
		return found, found != client.Events.GroupResource() && counted != "events.events.k8s.io"
	}
	switch {
	case slices.Contains([]string{"configmaps", "secrets", "resourcequotas", "replicationcontrollers", "persistentvolumeclaims", "services", "pods"}, text):
		return schema.GroupResource{Resource: text}, true
	case name == corev1.ResourceServicesNodePorts || name == corev1.ResourceServicesLoadBalancers:
		return client.Services.GroupResource(), true
	case name == corev1.ResourceRequestsStorage || strings.Contains(text, storageClassInfix):
		return client.PersistentVolumeClaims.GroupResource(), true
	case strings.HasSuffix(text, deviceClassSuffix):
		return deviceClaims, true
	}
	return client.Pods.GroupResource(), isPodAmount(name)
}

// Entries returns the sorted names in a quota that the objects of a resource use up.
func Entries(quota *corev1.ResourceQuota, of schema.GroupResource) []corev1.ResourceName {
	var names []corev1.ResourceName
	for name := range quota.Spec.Hard {
		if found, ok := ResourceFor(name); ok && found == of {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Varies reports whether an update can change what an object of a resource uses.
func Varies(of schema.GroupResource) bool {
	return of == client.Pods.GroupResource() || of == client.Services.GroupResource() ||
		of == client.PersistentVolumeClaims.GroupResource() || of == deviceClaims
}

// Of returns what one object uses of a quota: nothing, if it is outside the quota's scopes.
func Of(r *release.Release, quota *corev1.ResourceQuota, of schema.GroupResource, obj client.Object, now time.Time) corev1.ResourceList {
	if !InScope(quota, obj) {
		return nil
	}
	amounts := corev1.ResourceList{corev1.ResourceName(countPrefix + of.String()): count(1)}
	if of.Group == "" {
		amounts[corev1.ResourceName(of.Resource)] = count(1)
	}
	switch obj := obj.(type) {
	case *corev1.Pod:
		addPod(amounts, r, obj, now)
	case *corev1.Service:
		addService(amounts, obj)
	case *corev1.PersistentVolumeClaim:
		addVolumeClaim(amounts, obj)
	default:
		if of == deviceClaims {
			addDeviceClaim(amounts, obj)
		}
	}
	for name := range amounts {
		if _, limited := quota.Spec.Hard[name]; !limited {
			delete(amounts, name)
		}
	}
	return amounts
}

func count(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }
