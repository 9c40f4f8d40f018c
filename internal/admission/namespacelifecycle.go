package admission

import (
	"context"
	"errors"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8sadmission "k8s.io/apiserver/pkg/admission"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// newNamespaceLifecycle keeps objects out of namespaces that are missing or being deleted, and keeps the system
// namespaces in place.
func newNamespaceLifecycle(config Config) k8sadmission.Interface {
	return plugin{mutate: func(ctx context.Context, a k8sadmission.Attributes) error {
		resource, deleting := a.GetResource().GroupResource(), a.GetOperation() == k8sadmission.Delete
		switch {
		case resource == client.Namespaces.GroupResource():
			if deleting && isPermanentNamespace(a.GetName()) {
				return forbidden(a, errors.New("this namespace may not be deleted"))
			}
			return nil
		// A review must not tell its sender whether a namespace exists.
		case a.GetNamespace() == "", deleting, resource == authorizationv1.Resource("localsubjectaccessreviews"):
			return nil
		}
		namespace, err := client.Namespaces.On(config.Client).Get(ctx, "", a.GetNamespace())
		if err != nil {
			return err
		}
		if a.GetOperation() == k8sadmission.Create && namespace.Status.Phase == corev1.NamespaceTerminating {
			return terminatingError(a)
		}
		return nil
	}}
}

func isPermanentNamespace(name string) bool {
	return name == metav1.NamespaceDefault || name == metav1.NamespaceSystem || name == metav1.NamespacePublic
}

// terminatingError carries the cause by which controllers know to stop trying.
func terminatingError(a k8sadmission.Attributes) error {
	err := forbidden(a, fmt.Errorf("unable to create new content in namespace %s because it is being terminated", a.GetNamespace()))
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Details != nil {
		status.ErrStatus.Details.Causes = []metav1.StatusCause{{
			Type:    corev1.NamespaceTerminatingCause,
			Message: fmt.Sprintf("namespace %s is being terminated", a.GetNamespace()),
			Field:   "metadata.namespace",
		}}
	}
	return err
}
