package admission

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	k8sadmission "k8s.io/apiserver/pkg/admission"
)

// newDenyServiceExternalIPs lets a Service keep or drop the external addresses that it has, and add none.
func newDenyServiceExternalIPs(Config) k8sadmission.Interface {
	return plugin{validate: func(_ context.Context, a k8sadmission.Attributes) error {
		service, ok := written[*corev1.Service](a, k8sadmission.Create, k8sadmission.Update)
		if !ok {
			return nil
		}
		old, isUpdate := a.GetOldObject().(*corev1.Service)
		for _, address := range service.Spec.ExternalIPs {
			if !isUpdate || !slices.Contains(old.Spec.ExternalIPs, address) {
				return forbidden(a, errors.New("Use of external IPs is denied by admission control"))
			}
		}
		return nil
	}}
}
