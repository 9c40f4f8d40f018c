package core

import (
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

func serviceAllocations(s *corev1.Service) []string {
	var held []string
	for _, ip := range s.Spec.ClusterIPs {
		if ip != corev1.ClusterIPNone {
			held = append(held, kinds.IPAllocation(ip))
		}
	}
	for _, port := range sets.List(heldNodePorts(&s.Spec)) {
		held = append(held, nodePortAllocation(port))
	}
	return held
}

func allocateService(r *kinds.Request, s, stored *corev1.Service) error {
	var old *corev1.ServiceSpec
	if stored != nil {
		old = &stored.Spec
		keepAllocated(&s.Spec, old)
	}
	mirrorClusterIP(&s.Spec, old)
	if errs := settleFamilies(r, &s.Spec, old); len(errs) > 0 {
		return invalidService(s, errs...)
	}
	if err := allocateClusterIPs(r, s, old); err != nil {
		return err
	}
	return allocateNodePorts(r, s, old)
}

func invalidService(s *corev1.Service, errs ...*field.Error) error {
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, s.Name, errs)
}

// keepAllocated gives back to an update the allocated values that it leaves out, as a manifest does.
func keepAllocated(spec, old *corev1.ServiceSpec) {
	if hasClusterIP(spec) && hasClusterIP(old) {
		if spec.ClusterIP == "" {
			spec.ClusterIP = old.ClusterIP
		}
		if len(spec.ClusterIPs) == 0 {
			spec.ClusterIPs = slices.Clone(old.ClusterIPs)
		}
	}
	if getsNodePorts(spec) && getsNodePorts(old) {
		claimed, byName := nodePortsOf(spec), map[string]int32{}
		for _, port := range old.Ports {
			byName[port.Name] = port.NodePort
		}
		for i, port := range spec.Ports {
			if port.NodePort == 0 && !claimed.Has(byName[port.Name]) {
				spec.Ports[i].NodePort = byName[port.Name]
			}
		}
	}
	if hasHealthCheck(spec) && hasHealthCheck(old) && spec.HealthCheckNodePort == 0 {
		spec.HealthCheckNodePort = old.HealthCheckNodePort
	}
}

// mirrorClusterIP makes clusterIPs follow clusterIP, for clients that know only the older field.
func mirrorClusterIP(spec, old *corev1.ServiceSpec) {
	if old == nil {
		old = &corev1.ServiceSpec{}
	}
	switch {
	case spec.ClusterIP == old.ClusterIP:
		if len(spec.ClusterIPs) == 0 {
			spec.ClusterIPs = slices.Clone(old.ClusterIPs)
		}
	case !slices.Equal(spec.ClusterIPs, old.ClusterIPs):
	case spec.ClusterIP == "":
		spec.ClusterIPs = nil
	default:
		spec.ClusterIPs = []string{spec.ClusterIP}
	}
}

// pickFree returns a free offset below size. The first few, the static band, are picked only when nothing else is left,
// which makes them safe for users to ask for by number.
func pickFree(size, staticBand int, free func(offset int) bool) (offset int, found bool) {
	for _, band := range [][2]int{{staticBand, size}, {0, staticBand}} {
		first, length := band[0], band[1]-band[0]
		if length <= 0 {
			continue
		}
		// A random start keeps concurrent writes from all picking the same value.
		start := rand.IntN(length)
		for i := range length {
			if offset = first + (start+i)%length; free(offset) {
				return offset, true
			}
		}
	}
	return 0, false
}
