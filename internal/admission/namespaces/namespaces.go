// Package namespaces shows the cluster's namespaces to the matchers of k8s.io/apiserver, which ask a lister and,
// in case that is behind, a clientset. Here both read the store.
package namespaces

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// Lister returns a lister that is always current.
func Lister(c client.Interface) corelisters.NamespaceLister { return lister{client.Namespaces.On(c)} }

// Clientset returns a clientset that can get a namespace, and nothing else.
func Clientset(c client.Interface) kubernetes.Interface {
	return clientset{core: coreClient{namespaces: getter{objects: client.Namespaces.On(c)}}}
}

type lister struct {
	objects client.Typed[*corev1.Namespace]
}

func (l lister) Get(name string) (*corev1.Namespace, error) {
	return l.objects.Get(context.Background(), "", name)
}

func (l lister) List(selector labels.Selector) ([]*corev1.Namespace, error) {
	all, err := l.objects.List(context.Background(), "")
	return slices.DeleteFunc(all, func(n *corev1.Namespace) bool { return !selector.Matches(labels.Set(n.Labels)) }), err
}

type clientset struct {
	kubernetes.Interface
	core coreClient
}

func (c clientset) CoreV1() typedcorev1.CoreV1Interface { return c.core }

type coreClient struct {
	typedcorev1.CoreV1Interface
	namespaces getter
}

func (c coreClient) Namespaces() typedcorev1.NamespaceInterface { return c.namespaces }

type getter struct {
	typedcorev1.NamespaceInterface
	objects client.Typed[*corev1.Namespace]
}

func (g getter) Get(ctx context.Context, name string, _ metav1.GetOptions) (*corev1.Namespace, error) {
	return g.objects.GetLatest(ctx, "", name)
}
