package admission

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	k8sadmission "k8s.io/apiserver/pkg/admission"

	"github.com/pinnace-k8s/pinnace/internal/auth/node"
	"github.com/pinnace-k8s/pinnace/internal/auth/pki"
	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/membership"
)

// nodeWrite is a write by a node's agent, which may change only what is its own.
type nodeWrite struct {
	k8sadmission.Attributes
	config Config
	node   string
}

func newNodeRestriction(config Config) k8sadmission.Interface {
	return plugin{mutate: func(ctx context.Context, a k8sadmission.Attributes) error {
		if a.GetUserInfo() == nil {
			return nil
		}
		name, isNode := node.Name(a.GetUserInfo())
		if !isNode {
			return nil
		}
		if name == "" {
			return forbidden(a, fmt.Errorf("could not determine node from user %q", a.GetUserInfo().GetName()))
		}
		return nodeWrite{a, config, name}.check(ctx)
	}}
}

func (w nodeWrite) check(ctx context.Context) error {
	switch w.GetResource().GroupResource().String() {
	case "pods":
		return w.checkPod(ctx)
	case "serviceaccounts":
		return w.checkToken(ctx)
	case "nodes":
		return forbidden(w, w.checkNode(ctx))
	case "persistentvolumeclaims":
		return forbidden(w, w.checkClaim())
	case "leases.coordination.k8s.io":
		if w.GetNamespace() != corev1.NamespaceNodeLease {
			return forbidden(w, fmt.Errorf("can only access leases in the %q system namespace", corev1.NamespaceNodeLease))
		}
		return forbidden(w, w.checkNamesake("node lease"))
	case "csinodes.storage.k8s.io":
		return forbidden(w, w.checkNamesake("CSINode"))
	case "resourceslices.resource.k8s.io":
		return forbidden(w, w.checkSlice())
	case "certificatesigningrequests.certificates.k8s.io":
		return forbidden(w, w.checkSigningRequest())
	}
	return nil
}

func (w nodeWrite) checkNamesake(what string) error {
	if w.GetName() != w.node {
		return fmt.Errorf("can only access %s with the same name as the requesting node", what)
	}
	return nil
}

func (w nodeWrite) checkNode(ctx context.Context) error {
	if w.GetName() != w.node {
		return fmt.Errorf("node %q is not allowed to modify node %q", w.node, w.GetName())
	}
	written, ok := w.GetObject().(*corev1.Node)
	if !ok {
		return nil
	}
	old, updates := w.GetOldObject().(*corev1.Node)
	if !updates {
		old = &corev1.Node{}
	}
	reserved := reservedLabelsChanged(old.Labels, written.Labels)
	if inProcess(ctx) {
		reserved = "" // the labels of the server's own nodes are the operator's, from its flags
	}
	switch {
	case written.Spec.ConfigSource != nil && !updates:
		return fmt.Errorf("node %q is not allowed to create pods with a non-nil configSource", w.node)
	case written.Spec.ConfigSource != nil && !apiequality.Semantic.DeepEqual(written.Spec.ConfigSource, old.Spec.ConfigSource):
		return fmt.Errorf("node %q is not allowed to update configSource to a new non-nil configSource", w.node)
	case updates && !apiequality.Semantic.DeepEqual(written.Spec.Taints, old.Spec.Taints):
		return fmt.Errorf("node %q is not allowed to modify taints", w.node)
	case updates && !apiequality.Semantic.DeepEqual(written.OwnerReferences, old.OwnerReferences):
		return fmt.Errorf("node %q is not allowed to modify ownerReferences", w.node)
	case !inProcess(ctx) && membership.Address(old).IsValid() && !membership.Address(written).IsValid(): // Its certificates would outlive its removal.
		return fmt.Errorf("node %q is not allowed to remove the annotation %s", w.node, membership.AddressAnnotation)
	case reserved != "" && updates:
		return fmt.Errorf("is not allowed to modify labels: %s", reserved)
	case reserved != "":
		return fmt.Errorf("node %q is not allowed to set the following labels: %s", w.node, reserved)
	}
	return nil
}

func reservedLabelsChanged(old, current map[string]string) string {
	var changed []string
	for key := range labels.Merge(old, current) {
		before, had := old[key]
		if after, has := current[key]; (had != has || before != after) && reservedLabel(key) {
			changed = append(changed, key)
		}
	}
	slices.Sort(changed)
	return strings.Join(changed, ", ")
}

var kubeletLabels = []string{
	corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable, corev1.LabelInstanceType, corev1.LabelTopologyZone,
	corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
	"beta.kubernetes.io/os", "beta.kubernetes.io/arch",
}

// reservedLabel reports whether a label is one by which administrators steer workloads.
func reservedLabel(key string) bool {
	domain, _, qualified := strings.Cut(key, "/")
	under := func(parent string) bool { return qualified && strings.HasSuffix("."+domain, "."+parent) }
	return (under("kubernetes.io") || under("k8s.io")) &&
		!under(corev1.LabelNamespaceSuffixKubelet) && !under(corev1.LabelNamespaceSuffixNode) && !slices.Contains(kubeletLabels, key)
}

// checkClaim lets a node report how the expansion of a volume went.
func (w nodeWrite) checkClaim() error {
	if w.GetSubresource() != "status" {
		return errors.New("may only update PVC status")
	}
	withoutExpansion := func(claim *corev1.PersistentVolumeClaim) corev1.PersistentVolumeClaim {
		rest := *claim
		rest.ResourceVersion, rest.ManagedFields = "", nil
		rest.Status.Capacity, rest.Status.Conditions, rest.Status.AllocatedResources, rest.Status.AllocatedResourceStatuses = nil, nil, nil, nil
		return rest
	}
	if !apiequality.Semantic.DeepEqual(withoutExpansion(w.GetObject().(*corev1.PersistentVolumeClaim)), withoutExpansion(w.GetOldObject().(*corev1.PersistentVolumeClaim))) {
		return fmt.Errorf("node %q is not allowed to update fields other than status.quantity and status.conditions", w.node)
	}
	return nil
}

func (w nodeWrite) checkSlice() error {
	if w.GetOperation() == k8sadmission.Create && specText(w.GetObject(), "nodeName") != w.node {
		return errors.New("can only create ResourceSlice with the same NodeName as the requesting node")
	}
	if old := w.GetOldObject(); old != nil && w.GetOperation() == k8sadmission.Delete && specText(old, "nodeName") != w.node {
		return errors.New("can only delete ResourceSlice with the same NodeName as the requesting node")
	}
	return nil
}

func (w nodeWrite) checkSigningRequest() error {
	csr, ok := written[*certificatesv1.CertificateSigningRequest](w, k8sadmission.Create)
	if !ok || csr.Spec.SignerName != certificatesv1.KubeletServingSignerName && csr.Spec.SignerName != certificatesv1.KubeAPIServerClientKubeletSignerName {
		return nil
	}
	request, err := pki.ParseRequest(csr.Spec.Request)
	if err != nil {
		return fmt.Errorf("unable to parse csr: %w", err)
	}
	if request.Subject.CommonName != node.UserPrefix+w.node {
		return fmt.Errorf("can only create a node CSR with CN=%s%s", node.UserPrefix, w.node)
	}
	return nil
}

func (w nodeWrite) checkToken(ctx context.Context) error {
	request, ok := w.GetObject().(*authenticationv1.TokenRequest)
	if !ok {
		return nil
	}
	ref := request.Spec.BoundObjectRef
	if ref == nil || ref.APIVersion != "v1" || ref.Kind != client.Pods.Kind || ref.Name == "" {
		return forbidden(w, errors.New("node requested token not bound to a pod"))
	}
	if ref.UID == "" {
		return forbidden(w, errors.New("node requested token with a pod binding without a uid"))
	}
	pod, err := client.Pods.On(w.config.Client).Get(ctx, w.GetNamespace(), ref.Name)
	switch {
	case err != nil:
		return err
	case pod.UID != ref.UID:
		err = fmt.Errorf("the UID in the bound object reference (%s) does not match the UID in record. The object might have been deleted and then recreated", ref.UID)
	case pod.Spec.NodeName != w.node:
		err = errors.New("node requested token bound to a pod scheduled on a different node")
	case w.config.Release.Enabled("ServiceAccountNodeAudienceRestriction"):
		err = w.checkAudiences(ctx, pod, request.Spec.Audiences)
	}
	return forbidden(w, err)
}
