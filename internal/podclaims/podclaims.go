// Package podclaims is how pods and ResourceClaims refer to each other, for the controller, the scheduler and the node.
package podclaims

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
)

// Finalizer is on each claim that the scheduler has allocated.
const Finalizer = "resource.kubernetes.io/delete-protection"

// Name returns the name of the claim for one entry of spec.resourceClaims, or "" if the entry needs none. It is not
// known while the claim has yet to be made from its template.
func Name(pod *corev1.Pod, entry corev1.PodResourceClaim) (name string, known bool) {
	if entry.ResourceClaimName != nil {
		return *entry.ResourceClaimName, true
	}
	for _, status := range pod.Status.ResourceClaimStatuses {
		if status.Name == entry.Name {
			if status.ResourceClaimName != nil {
				name = *status.ResourceClaimName
			}
			return name, true
		}
	}
	return "", false
}

// Names lists the claims that a pod is known to use.
func Names(pod *corev1.Pod) (names []string) {
	for _, entry := range pod.Spec.ResourceClaims {
		if name, _ := Name(pod, entry); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Getter reads a claim.
type Getter = func(ctx context.Context, namespace, name string) (*v1beta1.ResourceClaim, error)

// Read returns each of a pod's claims once.
func Read(ctx context.Context, pod *corev1.Pod, get Getter) (claims []*v1beta1.ResourceClaim, err error) {
	for _, entry := range pod.Spec.ResourceClaims {
		name, known := Name(pod, entry)
		if !known {
			return nil, fmt.Errorf(`pod "%s/%s": ResourceClaim not created yet`, pod.Namespace, pod.Name)
		}
		if name == "" || slices.ContainsFunc(claims, func(claim *v1beta1.ResourceClaim) bool { return claim.Name == name }) {
			continue
		}
		claim, err := get(ctx, pod.Namespace, name)
		if err == nil && entry.ResourceClaimName == nil {
			err = CheckOwner(pod, claim)
		}
		if err != nil {
			return nil, err
		}
		claims = append(claims, claim)
	}
	return claims, nil
}

// ReadReserved is Read for a node, which may use only claims that are reserved for the pod.
func ReadReserved(ctx context.Context, pod *corev1.Pod, get Getter) ([]*v1beta1.ResourceClaim, error) {
	claims, err := Read(ctx, pod, get)
	for _, claim := range claims {
		if !Reserved(claim, pod) {
			return nil, fmt.Errorf("pod %s(%s) is not allowed to use resource claim %s(%s)", pod.Name, pod.UID, claim.Name, claim.UID)
		}
	}
	return claims, err
}

// CheckOwner fails unless a claim was made for the pod.
func CheckOwner(pod *corev1.Pod, claim *v1beta1.ResourceClaim) error {
	if metav1.IsControlledBy(claim, pod) {
		return nil
	}
	return fmt.Errorf("ResourceClaim %s/%s was not created for pod %s/%s (pod is not owner)", claim.Namespace, claim.Name, pod.Namespace, pod.Name)
}

// Consumer is a pod's entry in status.reservedFor.
func Consumer(pod *corev1.Pod) v1beta1.ResourceClaimConsumerReference {
	return v1beta1.ResourceClaimConsumerReference{Resource: "pods", Name: pod.Name, UID: pod.UID}
}

// Reserved reports whether a pod is among a claim's consumers.
func Reserved(claim *v1beta1.ResourceClaim, pod *corev1.Pod) bool {
	return slices.ContainsFunc(claim.Status.ReservedFor, func(c v1beta1.ResourceClaimConsumerReference) bool { return c.UID == pod.UID })
}

// Exclusive lists the devices that an allocation keeps from other claims: all but those for administrative access.
func Exclusive(allocation *v1beta1.AllocationResult) (devices []v1beta1.DeviceRequestAllocationResult) {
	if allocation == nil {
		return nil
	}
	for _, device := range allocation.Devices.Results {
		if device.AdminAccess == nil || !*device.AdminAccess {
			devices = append(devices, device)
		}
	}
	return devices
}
