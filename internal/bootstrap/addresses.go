package bootstrap

import (
	"context"
	"errors"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/queue"
)

// DefaultServiceCIDR shows the configured ranges of cluster IPs.
func DefaultServiceCIDR(ranges []netip.Prefix) Object {
	return Object{Resource: client.ServiceCIDRs.Resource, Wanted: &networkingv1beta1.ServiceCIDR{
		ObjectMeta: metav1.ObjectMeta{Name: apiServiceName},
		Spec:       networkingv1beta1.ServiceCIDRSpec{CIDRs: kinds.Map(ranges, netip.Prefix.String)},
	}}
}

// KeepIPAddresses shows each cluster IP as an IPAddress until ctx ends, if that API is served. It is the Service that
// holds the address, so nothing depends on how soon its IPAddress follows.
func KeepIPAddresses(ctx context.Context, c client.Interface, queues *queue.Group) error {
	addresses := queue.New(queues, "ipaddresses", 4, func(ctx context.Context, ip string) error { return showAddress(ctx, c, ip) })
	err := client.IPAddresses.On(c).Subscribe(ctx, func(old, current *networkingv1beta1.IPAddress) {
		for _, address := range []*networkingv1beta1.IPAddress{old, current} {
			if address != nil {
				addresses.Add(address.Name)
			}
		}
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return errors.Join(err, client.Services.On(c).Subscribe(ctx, func(old, current *corev1.Service) {
		for _, service := range []*corev1.Service{old, current} {
			if service != nil {
				for _, ip := range client.ServicesByClusterIP.Keys(service) {
					addresses.Add(ip)
				}
			}
		}
	}))
}

func showAddress(ctx context.Context, c client.Interface, ip string) error {
	holders, err := client.Services.On(c).Lookup(ctx, client.ServicesByClusterIP, ip)
	if err != nil {
		return err
	}
	addresses := client.IPAddresses.On(c)
	shown, err := addresses.Get(ctx, "", ip)
	switch {
	case apierrors.IsNotFound(err) && len(holders) > 0:
		_, err = addresses.Create(ctx, addressOf(holders[0], ip))
	case err == nil && kinds.ShowsClusterIP(shown) && (len(holders) == 0 || *shown.Spec.ParentRef != *addressOf(holders[0], ip).Spec.ParentRef):
		err = addresses.Delete(ctx, "", ip, *metav1.NewPreconditionDeleteOptions(string(shown.UID)))
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func addressOf(service *corev1.Service, ip string) *networkingv1beta1.IPAddress {
	family := corev1.IPv4Protocol
	if strings.Contains(ip, ":") {
		family = corev1.IPv6Protocol
	}
	return &networkingv1beta1.IPAddress{
		ObjectMeta: metav1.ObjectMeta{Name: ip, Labels: map[string]string{
			networkingv1beta1.LabelIPAddressFamily: string(family), networkingv1beta1.LabelManagedBy: kinds.ClusterIPAllocator,
		}},
		Spec: networkingv1beta1.IPAddressSpec{
			ParentRef: &networkingv1beta1.ParentReference{Resource: "services", Namespace: service.Namespace, Name: service.Name},
		},
	}
}
