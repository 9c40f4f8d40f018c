// Package admission holds the built-in admission plugins, a file each. They read through the cluster's client,
// which is always current, so they keep no caches.
package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	k8sadmission "k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	webhookutil "k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/utils/clock"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Config chooses the plugins and gives them their world.
type Config struct {
	Client  client.Interface
	Release *release.Release
	Enable  []string // as in --enable-admission-plugins
	Disable []string // as in --disable-admission-plugins

	Authorizer authorizer.Authorizer
	Clock      clock.PassiveClock                                    // workload time
	Services   webhookutil.ServiceResolver                           // finds webhooks that are named by a Service
	Serving    func() bool                                           // false while the server starts
	ResourceOf func(schema.GroupVersionKind) (client.Resource, bool) // finds where a kind is served now

	VerticalAutoscaling bool // whether the built-in vertical autoscaler runs
}

type definition struct {
	name  string
	build func(Config) k8sadmission.Interface
}

// definitions lists the plugins in the order in which they run. All but the optional ones are on by default.
var definitions = []definition{
	{"NamespaceLifecycle", newNamespaceLifecycle},
	{"LimitRanger", newLimitRanger},
	{"ServiceAccount", newServiceAccount},
	{"NodeRestriction", newNodeRestriction},
	{"TaintNodesByCondition", newTaintNodesByCondition},
	{"AlwaysPullImages", newAlwaysPullImages},
	{"PodSecurity", newPodSecurity},
	{"Priority", newPriority},
	{"DefaultTolerationSeconds", newDefaultTolerationSeconds},
	{"ExtendedResourceToleration", newExtendedResourceToleration},
	{"DefaultStorageClass", newDefaultStorageClass},
	{"StorageObjectInUseProtection", newStorageObjectInUseProtection},
	{"PersistentVolumeClaimResize", newPersistentVolumeClaimResize},
	{"RuntimeClass", newRuntimeClass},
	{"CertificateApproval", newCertificateApproval},
	{"CertificateSigning", newCertificateSigning},
	{"ClusterTrustBundleAttest", newClusterTrustBundleAttest},
	{"CertificateSubjectRestriction", newCertificateSubjectRestriction},
	{"DefaultIngressClass", newDefaultIngressClass},
	{"DenyServiceExternalIPs", newDenyServiceExternalIPs},
	{"MutatingAdmissionWebhook", newMutatingWebhook},
	{"ValidatingAdmissionPolicy", newValidatingPolicy},
	{"ValidatingAdmissionWebhook", newValidatingWebhook},
	{"ResourceQuota", newResourceQuota},
}

var optional = []string{"AlwaysPullImages", "DenyServiceExternalIPs", "ExtendedResourceToleration"}

// absent lists the plugins of Kubernetes that Pinnace lacks. Disabling one asks for what is already so.
var absent = []string{
	"AlwaysAdmit", "AlwaysDeny", "EventRateLimit", "ImagePolicyWebhook", "LimitPodHardAntiAffinityTopology",
	"MutatingAdmissionPolicy", "NamespaceAutoProvision", "NamespaceExists",
	"OwnerReferencesPermissionEnforcement", "PodNodeSelector", "PodTolerationRestriction", "PodTopologyLabels",
}

// NewChain returns the enabled plugins as one, which implements both MutationInterface and ValidationInterface.
func NewChain(config Config) (k8sadmission.Interface, error) {
	if err := checkNames(config); err != nil {
		return nil, err
	}
	plugins := []k8sadmission.Interface{newEscalationCheck(config)}
	for _, d := range definitions {
		if slices.Contains(config.Enable, d.name) || !slices.Contains(config.Disable, d.name) && !slices.Contains(optional, d.name) {
			plugins = append(plugins, d.build(config))
		}
	}
	if config.VerticalAutoscaling { // last, so that it sees default limits and the containers that webhooks add
		plugins = append(plugins, newVerticalAutoscaling(config))
	}
	return k8sadmission.WithAudit(reinvoking{k8sadmission.NewChainHandler(plugins...)}), nil
}

func checkNames(config Config) error {
	var names []string
	for _, d := range definitions {
		names = append(names, d.name)
	}
	choices := strings.Join(names, ", ")
	for _, name := range config.Enable {
		switch {
		case slices.Contains(config.Disable, name):
			return fmt.Errorf("admission plugin %q is both enabled and disabled: name it in only one list", name)
		case !slices.Contains(names, name):
			return fmt.Errorf("cannot enable admission plugin %q: Pinnace has only %s", name, choices)
		}
	}
	for _, name := range config.Disable {
		if !slices.Contains(names, name) && !slices.Contains(absent, name) {
			return fmt.Errorf("cannot disable unknown admission plugin %q: choose from %s", name, choices)
		}
	}
	return nil
}

// step is one phase of a plugin. It passes over the requests that are not its business.
type step func(ctx context.Context, a k8sadmission.Attributes) error

// plugin adapts a pair of steps, either of which may be nil, to the admission interfaces.
type plugin struct{ mutate, validate step }

func (plugin) Handles(operation k8sadmission.Operation) bool {
	return operation != k8sadmission.Connect
}

func (p plugin) Admit(ctx context.Context, a k8sadmission.Attributes, _ k8sadmission.ObjectInterfaces) error {
	if p.mutate == nil {
		return nil
	}
	return p.mutate(ctx, a)
}

func (p plugin) Validate(ctx context.Context, a k8sadmission.Attributes, _ k8sadmission.ObjectInterfaces) error {
	if p.validate == nil {
		return nil
	}
	return p.validate(ctx, a)
}

// written returns the object if the request writes a T, not through a subresource, with one of the operations.
func written[T runtime.Object](a k8sadmission.Attributes, operations ...k8sadmission.Operation) (T, bool) {
	obj, ok := a.GetObject().(T)
	return obj, ok && a.GetSubresource() == "" && slices.Contains(operations, a.GetOperation())
}

// onCreate makes a step of a rule for new objects of type T. The rule's error refuses the request.
func onCreate[T runtime.Object](rule func(ctx context.Context, namespace string, obj T) error) step {
	return func(ctx context.Context, a k8sadmission.Attributes) error {
		obj, ok := written[T](a, k8sadmission.Create)
		if !ok {
			return nil
		}
		return forbidden(a, rule(ctx, a.GetNamespace(), obj))
	}
}

// forbidden turns a rule's objection, if it has one, into the answer to the request.
func forbidden(a k8sadmission.Attributes, objection error) error {
	if objection == nil {
		return nil
	}
	return k8sadmission.NewForbidden(a, objection)
}
