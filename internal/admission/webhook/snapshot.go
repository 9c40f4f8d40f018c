package webhook

import (
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/informers/admissionregistration"
	registrationinformers "k8s.io/client-go/informers/admissionregistration/v1"
	"k8s.io/client-go/informers/core"
	coreinformers "k8s.io/client-go/informers/core/v1"
	registrationlisters "k8s.io/client-go/listers/admissionregistration/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/pinnace-k8s/pinnace/internal/client"
)

// snapshot passes a fixed list of configurations off as an informer factory, the only form in which the library's
// dispatchers take them. It runs nothing, and has only the methods that they call.
type snapshot struct {
	informers.SharedInformerFactory
	namespaces     corelisters.NamespaceLister
	configurations []client.Object
}

func (s snapshot) Core() core.Interface {
	return coreGroup{version: coreVersion{informer: namespaceInformer{lister: s.namespaces}}}
}

func (s snapshot) Admissionregistration() admissionregistration.Interface {
	return registrationGroup{version: registrationVersion{configurations: s.configurations}}
}

type coreGroup struct{ version coreVersion }

func (g coreGroup) V1() coreinformers.Interface { return g.version }

type coreVersion struct {
	coreinformers.Interface
	informer namespaceInformer
}

func (v coreVersion) Namespaces() coreinformers.TypedNamespaceInformer { return v.informer }

type namespaceInformer struct {
	coreinformers.TypedNamespaceInformer
	lister corelisters.NamespaceLister
}

func (i namespaceInformer) Lister() corelisters.NamespaceLister { return i.lister }

type registrationGroup struct {
	admissionregistration.Interface
	version registrationVersion
}

func (g registrationGroup) V1() registrationinformers.Interface { return g.version }

type registrationVersion struct {
	registrationinformers.Interface
	configurations []client.Object
}

func (v registrationVersion) MutatingWebhookConfigurations() registrationinformers.TypedMutatingWebhookConfigurationInformer {
	return mutatingInformer{lister: v.configurations}
}

func (v registrationVersion) ValidatingWebhookConfigurations() registrationinformers.TypedValidatingWebhookConfigurationInformer {
	return validatingInformer{lister: v.configurations}
}

type mutatingInformer struct {
	registrationinformers.TypedMutatingWebhookConfigurationInformer
	lister fixedLister[*registrationv1.MutatingWebhookConfiguration]
}

func (mutatingInformer) Informer() cache.SharedIndexInformer { return silentInformer{} }

func (i mutatingInformer) Lister() registrationlisters.MutatingWebhookConfigurationLister {
	return i.lister
}

type validatingInformer struct {
	registrationinformers.TypedValidatingWebhookConfigurationInformer
	lister fixedLister[*registrationv1.ValidatingWebhookConfiguration]
}

func (validatingInformer) Informer() cache.SharedIndexInformer { return silentInformer{} }

func (i validatingInformer) Lister() registrationlisters.ValidatingWebhookConfigurationLister {
	return i.lister
}

// silentInformer has no change to report.
type silentInformer struct{ cache.SharedIndexInformer }

func (silentInformer) AddEventHandler(cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return synced{}, nil
}

type synced struct {
	cache.ResourceEventHandlerRegistration
}

func (synced) HasSynced() bool { return true }

type fixedLister[T client.Object] []client.Object

func (l fixedLister[T]) List(selector labels.Selector) ([]T, error) {
	var selected []T
	for _, obj := range l {
		if selector.Matches(labels.Set(obj.GetLabels())) {
			selected = append(selected, obj.(T))
		}
	}
	return selected, nil
}

func (l fixedLister[T]) Get(name string) (found T, err error) {
	i := slices.IndexFunc(l, func(obj client.Object) bool { return obj.GetName() == name })
	if i < 0 {
		return found, apierrors.NewNotFound(registrationv1.Resource("webhookconfigurations"), name)
	}
	return l[i].(T), nil
}
