package api

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/pinnace-k8s/pinnace/internal/cluster"
	"github.com/pinnace-k8s/pinnace/internal/cluster/clustertest"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

// serviceBench writes the Services of one cluster's default namespace.
type serviceBench struct {
	*testing.T
	cluster  *clustertest.Cluster
	services corev1client.ServiceInterface
}

func newServiceBench(t *testing.T, config cluster.Config, ranges ...string) serviceBench {
	t.Parallel()
	for _, cidr := range ranges {
		config.ServiceCIDRs = append(config.ServiceCIDRs, netip.MustParsePrefix(cidr))
	}
	c := clustertest.Start(t, config)
	return serviceBench{t, c, c.Clientset.CoreV1().Services(metav1.NamespaceDefault)}
}

func (b serviceBench) try(spec corev1.ServiceSpec, dryRun ...string) (*corev1.Service, error) {
	if spec.Ports == nil {
		spec.Ports = []corev1.ServicePort{{Port: 80}}
	}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{GenerateName: "web-"}, Spec: spec}
	return b.services.Create(b.Context(), service, metav1.CreateOptions{DryRun: dryRun})
}

func (b serviceBench) create(spec corev1.ServiceSpec) *corev1.Service {
	b.Helper()
	service, err := b.try(spec)
	if err != nil {
		b.Fatal(err)
	}
	return service
}

func (b serviceBench) refused(spec corev1.ServiceSpec, reason metav1.StatusReason, message string) {
	b.Helper()
	if _, err := b.try(spec); apierrors.ReasonForError(err) != reason || !strings.Contains(fmt.Sprint(err), message) {
		b.Fatalf("got %v, want %s with %q", err, reason, message)
	}
}

func (b serviceBench) patch(service *corev1.Service, spec string) *corev1.Service {
	b.Helper()
	patched, err := b.services.Patch(b.Context(), service.Name, types.MergePatchType, []byte(`{"spec":`+spec+`}`), metav1.PatchOptions{})
	if err != nil {
		b.Fatal(err)
	}
	return patched
}

func (b serviceBench) delete(service *corev1.Service) {
	b.Helper()
	if err := b.services.Delete(b.Context(), service.Name, metav1.DeleteOptions{}); err != nil {
		b.Fatal(err)
	}
}

// race creates Services of one spec all at once, and returns those that were accepted and the errors of the rest.
func (b serviceBench) race(count int, spec corev1.ServiceSpec) (created []*corev1.Service, errs []error) {
	var group sync.WaitGroup
	var mutex sync.Mutex
	for range count {
		group.Go(func() {
			service, err := b.try(*spec.DeepCopy())
			mutex.Lock()
			defer mutex.Unlock()
			if err != nil {
				errs = append(errs, err)
			} else {
				created = append(created, service)
			}
		})
	}
	group.Wait()
	return created, errs
}

func onNodePort(port int32) corev1.ServiceSpec {
	return corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80, NodePort: port}}}
}

func TestConcurrentServicesShareNoAddressOrPort(t *testing.T) {
	// The range has 30 addresses, of which the API's own Service holds one.
	const free = 29
	b := newServiceBench(t, cluster.Config{NodePorts: utilnet.PortRange{Base: 30000, Size: free + 1}}, "10.96.0.0/27")
	created, errs := b.race(free+5, onNodePort(0))
	ips, ports := sets.New[string](), sets.New[int32]()
	for _, service := range created {
		ips.Insert(service.Spec.ClusterIP)
		ports.Insert(service.Spec.Ports[0].NodePort)
	}
	if len(created) != free || len(ips) != free || len(ports) != free || ips.HasAny("10.96.0.0", "10.96.0.1", "10.96.0.31") {
		t.Fatalf("%d Services got addresses %v and ports %v, want %d of each", len(created), sets.List(ips), sets.List(ports), free)
	}
	for _, err := range errs {
		if !apierrors.IsInternalError(err) || !strings.Contains(err.Error(), "failed to allocate a serviceIP: range is full") {
			t.Errorf("got %v, want a full range", err)
		}
	}

	b.delete(created[0])
	if again := b.create(corev1.ServiceSpec{}); again.Spec.ClusterIP != created[0].Spec.ClusterIP {
		t.Errorf("got %s, want the released %s", again.Spec.ClusterIP, created[0].Spec.ClusterIP)
	}
}

func TestOneOfManyServicesGetsWhatAllAskFor(t *testing.T) {
	b := newServiceBench(t, cluster.Config{})
	for _, spec := range []corev1.ServiceSpec{{ClusterIP: "10.96.0.50"}, onNodePort(30050)} {
		created, errs := b.race(12, spec)
		if len(created) != 1 {
			t.Errorf("%d Services were created, want 1", len(created))
		}
		for _, err := range errs {
			if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "is already allocated") {
				t.Errorf("got %v, want it to be already allocated", err)
			}
		}
	}
	b.refused(corev1.ServiceSpec{ClusterIP: "010.96.0.50"}, metav1.StatusReasonInvalid, "provided IP is already allocated")
	b.refused(corev1.ServiceSpec{ClusterIP: "10.97.0.1"}, metav1.StatusReasonInvalid, "The range of valid IPs is 10.96.0.0/16")
	b.refused(onNodePort(80), metav1.StatusReasonInvalid, "The range of valid ports is 30000-32767")
}

func TestStaticBandsArePickedLast(t *testing.T) {
	b := newServiceBench(t, cluster.Config{NodePorts: utilnet.PortRange{Base: 30000, Size: 30}}, "10.96.0.0/27")
	// Both ranges have 30 values, of which the first 16 are static.
	for i := range 15 {
		spec := b.create(onNodePort(0)).Spec
		staticIP := netip.MustParseAddr(spec.ClusterIP).As4()[3] <= 16
		if staticPort := spec.Ports[0].NodePort < 30016; staticIP != (i == 14) || staticPort != (i == 14) {
			t.Fatalf("Service %d got %s and port %d", i, spec.ClusterIP, spec.Ports[0].NodePort)
		}
	}
}

func TestChangingAServiceTypeReleasesWhatItHeld(t *testing.T) {
	b := newServiceBench(t, cluster.Config{NodePorts: utilnet.PortRange{Base: 30000, Size: 2}})
	service := b.create(corev1.ServiceSpec{
		Type: corev1.ServiceTypeLoadBalancer, ExternalTrafficPolicy: corev1.ServiceExternalTrafficPolicyLocal,
	})
	held := service.Spec
	b.refused(onNodePort(0), metav1.StatusReasonInternalError, "failed to allocate a nodePort: range is full")

	b.patch(service, `{"type":"NodePort"}`)
	b.create(onNodePort(held.HealthCheckNodePort))
	b.refused(onNodePort(held.Ports[0].NodePort), metav1.StatusReasonInvalid, "provided port is already allocated")

	b.patch(service, `{"type":"ClusterIP"}`)
	b.create(onNodePort(held.Ports[0].NodePort))
	b.refused(corev1.ServiceSpec{ClusterIP: held.ClusterIP}, metav1.StatusReasonInvalid, "provided IP is already allocated")

	b.patch(service, `{"type":"ExternalName","externalName":"db.example.test"}`)
	b.create(corev1.ServiceSpec{ClusterIP: held.ClusterIP})
	if ip := b.patch(service, `{"type":"ClusterIP"}`).Spec.ClusterIP; ip == "" || ip == held.ClusterIP {
		t.Errorf("got cluster IP %q, want a new one", ip)
	}
}

func TestReplacingAServiceKeepsWhatItWasGiven(t *testing.T) {
	b := newServiceBench(t, cluster.Config{})
	before := b.create(onNodePort(0))
	manifest := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: before.Name}, Spec: onNodePort(0)}
	after, err := b.services.Update(t.Context(), manifest, metav1.UpdateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if after.Spec.ClusterIP != before.Spec.ClusterIP || !slices.Equal(after.Spec.Ports, before.Spec.Ports) {
		t.Errorf("got %+v, want %+v", after.Spec, before.Spec)
	}
}

func TestOnlyAStoredServiceHoldsAnAddress(t *testing.T) {
	b := newServiceBench(t, cluster.Config{})
	spec := corev1.ServiceSpec{ClusterIP: "10.96.0.50"}
	if _, err := b.try(spec, metav1.DryRunAll); err != nil {
		t.Fatal(err)
	}
	b.refused(corev1.ServiceSpec{ClusterIP: spec.ClusterIP, SessionAffinity: "Sticky"}, metav1.StatusReasonInvalid, "sessionAffinity")
	b.create(spec)
	if _, err := b.try(spec, metav1.DryRunAll); err != nil {
		t.Errorf("a dry run checks only the range, but got %v", err)
	}
}

func TestDualStackServices(t *testing.T) {
	b := newServiceBench(t, cluster.Config{}, "fd00::/64", "10.96.0.0/24")
	wantFamilies := func(service *corev1.Service, want ...corev1.IPFamily) {
		t.Helper()
		var got []corev1.IPFamily
		for _, ip := range service.Spec.ClusterIPs {
			switch address := netip.MustParseAddr(ip); {
			case netip.MustParsePrefix("fd00::/64").Contains(address):
				got = append(got, corev1.IPv6Protocol)
			case netip.MustParsePrefix("10.96.0.0/24").Contains(address):
				got = append(got, corev1.IPv4Protocol)
			}
		}
		if !slices.Equal(got, want) || !slices.Equal(service.Spec.IPFamilies, want) {
			t.Fatalf("got %v of families %v, want %v", service.Spec.ClusterIPs, service.Spec.IPFamilies, want)
		}
	}
	wantFamilies(b.create(corev1.ServiceSpec{ClusterIP: "10.96.0.9", IPFamilyPolicy: new(corev1.IPFamilyPolicyPreferDualStack)}),
		corev1.IPv4Protocol, corev1.IPv6Protocol)

	service := b.create(corev1.ServiceSpec{})
	wantFamilies(service, corev1.IPv6Protocol)
	dual := b.patch(service, `{"ipFamilyPolicy":"RequireDualStack"}`)
	wantFamilies(dual, corev1.IPv6Protocol, corev1.IPv4Protocol)
	second := corev1.ServiceSpec{ClusterIP: dual.Spec.ClusterIPs[1]}
	b.refused(second, metav1.StatusReasonInvalid, "provided IP is already allocated")

	single := b.patch(service, `{"ipFamilyPolicy":"SingleStack"}`)
	wantFamilies(single, corev1.IPv6Protocol)
	if single.Spec.ClusterIP != service.Spec.ClusterIP {
		t.Errorf("the first address changed from %s to %s", service.Spec.ClusterIP, single.Spec.ClusterIP)
	}
	b.create(second)
}

func TestServiceCIDRExtendsTheRange(t *testing.T) {
	b := newServiceBench(t, cluster.Config{Release: release.Options{
		FeatureGates:  map[string]bool{"MultiCIDRServiceAllocator": true},
		RuntimeConfig: map[string]string{"networking.k8s.io/v1beta1": "true"},
	}}, "10.96.0.0/30")
	networking := b.cluster.Clientset.NetworkingV1beta1()
	reserve := func(ip string) error {
		_, err := networking.IPAddresses().Create(t.Context(), &networkingv1beta1.IPAddress{
			ObjectMeta: metav1.ObjectMeta{Name: ip},
			Spec:       networkingv1beta1.IPAddressSpec{ParentRef: &networkingv1beta1.ParentReference{Resource: "gateways", Name: "edge"}},
		}, metav1.CreateOptions{})
		return err
	}
	if err := reserve(b.create(corev1.ServiceSpec{}).Spec.ClusterIP); !apierrors.IsAlreadyExists(err) {
		t.Errorf("reserving a Service's address: got %v, want AlreadyExists", err)
	}
	b.refused(corev1.ServiceSpec{}, metav1.StatusReasonInternalError, "range is full")

	_, err := networking.ServiceCIDRs().Create(t.Context(), &networkingv1beta1.ServiceCIDR{
		ObjectMeta: metav1.ObjectMeta{Name: "more"}, Spec: networkingv1beta1.ServiceCIDRSpec{CIDRs: []string{"10.97.0.0/30"}},
	}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if err := reserve("10.97.0.1"); err != nil {
		t.Fatal(err)
	}
	if ip := b.create(corev1.ServiceSpec{}).Spec.ClusterIP; ip != "10.97.0.2" {
		t.Errorf("got %s, want the one free address, 10.97.0.2", ip)
	}
}
