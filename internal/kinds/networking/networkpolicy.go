package networking

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var networkPolicy = kinds.Define(kinds.Spec[*networkingv1.NetworkPolicy]{
	Info: kinds.Info{
		GroupVersion: networkingv1.SchemeGroupVersion, Name: "NetworkPolicy", Resource: "networkpolicies",
		ShortNames: []string{"netpol"}, Namespaced: true,
	},
	Default:     defaultPolicy,
	Rules:       kinds.Rules[*networkingv1.NetworkPolicy]{Validate: validatePolicy},
	SpecChanged: kinds.SpecDiffers[*networkingv1.NetworkPolicy],
	Columns: []kinds.Column[*networkingv1.NetworkPolicy]{
		kinds.NameColumn[*networkingv1.NetworkPolicy](),
		{
			Name: "Pod-Selector", Description: networkingv1.NetworkPolicySpec{}.SwaggerDoc()["podSelector"],
			Cell: func(p *networkingv1.NetworkPolicy, _ time.Time) any {
				return metav1.FormatLabelSelector(&p.Spec.PodSelector)
			},
		},
		kinds.AgeColumn[*networkingv1.NetworkPolicy](),
	},
})

func defaultPolicy(_ *release.Release, p *networkingv1.NetworkPolicy) {
	defaultPorts := func(ports []networkingv1.NetworkPolicyPort) {
		for i := range ports {
			kinds.DefaultPointer(&ports[i].Protocol, corev1.ProtocolTCP)
		}
	}
	for _, rule := range p.Spec.Ingress {
		defaultPorts(rule.Ports)
	}
	for _, rule := range p.Spec.Egress {
		defaultPorts(rule.Ports)
	}
	if len(p.Spec.PolicyTypes) > 0 {
		return
	}
	p.Spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
	if len(p.Spec.Egress) > 0 {
		p.Spec.PolicyTypes = append(p.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
	}
}

func validatePolicy(_ *kinds.Request, p, _ *networkingv1.NetworkPolicy) field.ErrorList {
	path := field.NewPath("spec")
	errs := kinds.ValidateSelector(path.Child("podSelector"), &p.Spec.PodSelector)
	for i, rule := range p.Spec.Ingress {
		at := path.Child("ingress").Index(i)
		errs = append(errs, validatePolicyPorts(rule.Ports, at.Child("ports"))...)
		errs = append(errs, validatePeers(rule.From, at.Child("from"))...)
	}
	for i, rule := range p.Spec.Egress {
		at := path.Child("egress").Index(i)
		errs = append(errs, validatePolicyPorts(rule.Ports, at.Child("ports"))...)
		errs = append(errs, validatePeers(rule.To, at.Child("to"))...)
	}
	path = path.Child("policyTypes")
	if len(p.Spec.PolicyTypes) > 2 {
		return append(errs, field.Invalid(path, p.Spec.PolicyTypes, "may not specify more than two policyTypes"))
	}
	for i, direction := range p.Spec.PolicyTypes {
		errs = append(errs, kinds.OneOf(path.Index(i), direction, networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress)...)
	}
	return errs
}

func validatePolicyPorts(ports []networkingv1.NetworkPolicyPort, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, port := range ports {
		at := path.Index(i)
		errs = append(errs, kinds.OneOf(at.Child("protocol"), *port.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)...)
		errs = append(errs, validatePortRange(port.Port, port.EndPort, at)...)
	}
	return errs
}

func validatePortRange(first *intstr.IntOrString, last *int32, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	firstPath, lastPath := path.Child("port"), path.Child("endPort")
	switch {
	case first == nil:
		if last != nil {
			errs = append(errs, field.Invalid(lastPath, *last, "may not be specified when `port` is not specified"))
		}
	case first.Type == intstr.String:
		if last != nil {
			errs = append(errs, field.Invalid(lastPath, *last, "may not be specified when `port` is non-numeric"))
		}
		errs = append(errs, kinds.Invalid(firstPath, first.StrVal, validation.IsValidPortName(first.StrVal))...)
	default:
		errs = kinds.PortNumber(firstPath, first.IntVal)
		if last == nil {
			break
		}
		if *last < first.IntVal {
			errs = append(errs, field.Invalid(lastPath, first.IntVal, "must be greater than or equal to `port`"))
		}
		errs = append(errs, kinds.PortNumber(lastPath, *last)...)
	}
	return errs
}

func validatePeers(peers []networkingv1.NetworkPolicyPeer, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, peer := range peers {
		at := path.Index(i)
		errs = append(errs, kinds.ValidateSelector(at.Child("podSelector"), peer.PodSelector)...)
		errs = append(errs, kinds.ValidateSelector(at.Child("namespaceSelector"), peer.NamespaceSelector)...)
		errs = append(errs, validateIPBlock(peer.IPBlock, at.Child("ipBlock"))...)
		switch selects := peer.PodSelector != nil || peer.NamespaceSelector != nil; {
		case !selects && peer.IPBlock == nil:
			errs = append(errs, field.Required(at, "must specify a peer"))
		case selects && peer.IPBlock != nil:
			errs = append(errs, field.Forbidden(at, "may not specify both ipBlock and another peer"))
		}
	}
	return errs
}

func validateIPBlock(block *networkingv1.IPBlock, path *field.Path) field.ErrorList {
	if block == nil {
		return nil
	}
	if block.CIDR == "" {
		return field.ErrorList{field.Required(path.Child("cidr"), "")}
	}
	_, whole, err := netutils.ParseCIDRSloppy(block.CIDR)
	if err != nil {
		return kinds.CIDR(path.Child("cidr"), block.CIDR)
	}
	var errs field.ErrorList
	wholeBits, _ := whole.Mask.Size()
	for i, text := range block.Except {
		at := path.Child("except").Index(i)
		_, hole, err := netutils.ParseCIDRSloppy(text)
		if err != nil {
			errs = append(errs, kinds.CIDR(at, text)...)
		} else if holeBits, _ := hole.Mask.Size(); holeBits <= wholeBits || !whole.Contains(hole.IP) {
			errs = append(errs, field.Invalid(at, text, "must be a strict subset of `cidr`"))
		}
	}
	return errs
}
