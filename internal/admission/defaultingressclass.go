package admission

import (
	"context"

	networkingv1 "k8s.io/api/networking/v1"
	k8sadmission "k8s.io/apiserver/pkg/admission"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// newDefaultIngressClass gives the default class to an Ingress that names none.
func newDefaultIngressClass(config Config) k8sadmission.Interface {
	return plugin{mutate: onCreate(func(ctx context.Context, _ string, ingress *networkingv1.Ingress) error {
		if _, annotated := ingress.Annotations["kubernetes.io/ingress.class"]; annotated || ingress.Spec.IngressClassName != nil {
			return nil
		}
		classes, err := client.IngressClasses.On(config.Client).List(ctx, "")
		var newest *networkingv1.IngressClass // and of equals the first by name
		for _, class := range classes {
			marked := class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
			if marked && (newest == nil || newest.CreationTimestamp.Before(&class.CreationTimestamp)) {
				newest, ingress.Spec.IngressClassName = class, new(class.Name)
			}
		}
		return err
	})}
}
