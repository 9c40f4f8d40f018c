package admission

import (
	"context"

	networkingv1 "k8s.io/api/networking/v1"
	k8sadmission "k8s.io/apiserver/pkg/admission"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// newDefaultIngressClass gives the default class to an Ingress that names none.
func newDefaultIngressClass(config Config) k8sadmission.Interface {
	return plugin{mutate: onCreate(func(ctx context.Context, _ string, ingress *networkingv1.Ingress) (err error) {
		if _, annotated := ingress.Annotations["kubernetes.io/ingress.class"]; !annotated && ingress.Spec.IngressClassName == nil {
			ingress.Spec.IngressClassName, err = defaultClass(ctx, config.Client, client.IngressClasses.Resource, networkingv1.AnnotationIsDefaultIngressClass)
		}
		return err
	})}
}
