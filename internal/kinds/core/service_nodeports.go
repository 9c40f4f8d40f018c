package core

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

func nodePortAllocation(port int32) string { return "nodeport/" + strconv.Itoa(int(port)) }

func heldNodePorts(spec *corev1.ServiceSpec) sets.Set[int32] {
	if spec == nil || !mayHaveNodePorts(spec) {
		return sets.New[int32]()
	}
	return nodePortsOf(spec).Insert(spec.HealthCheckNodePort).Delete(0)
}

// nodePortPicker hands out the node ports of one write.
type nodePortPicker struct {
	*kinds.Request
	service *corev1.Service
	own     sets.Set[int32] // what the Service held before, and what this write has taken
}

func allocateNodePorts(r *kinds.Request, s *corev1.Service, old *corev1.ServiceSpec) error {
	if !mayHaveNodePorts(&s.Spec) {
		return nil
	}
	picker := nodePortPicker{Request: r, service: s, own: heldNodePorts(old)}
	var err error
	if old == nil {
		err = picker.fillNew()
	} else {
		err = picker.fillChanged(old)
	}
	if err != nil || !hasHealthCheck(&s.Spec) || old != nil && hasHealthCheck(old) {
		return err
	}
	return picker.fillHealthCheck()
}

// fillNew gives ports of the same number, which differ in protocol, the same node port unless they ask otherwise.
func (p nodePortPicker) fillNew() error {
	spec := &p.service.Spec
	requested, given := map[int32]int32{}, map[int32]int32{}
	for _, port := range spec.Ports {
		if requested[port.Port] == 0 {
			requested[port.Port] = port.NodePort
		}
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		var err error
		switch shared := given[port.Port]; {
		case port.NodePort == 0 && !getsNodePorts(spec):
		case shared == 0:
			port.NodePort = requested[port.Port]
			err = p.fill(i)
			given[port.Port] = port.NodePort
		case port.NodePort == 0:
			port.NodePort = shared
		case port.NodePort != shared:
			err = p.fill(i)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p nodePortPicker) fillChanged(old *corev1.ServiceSpec) error {
	spec, usable := &p.service.Spec, nodePortsOf(old).Intersection(p.own)
	seen := sets.New[portKey]()
	for i := range spec.Ports {
		port := &spec.Ports[i]
		if port.NodePort == 0 && !getsNodePorts(spec) {
			continue
		}
		if !usable.Has(port.NodePort) {
			if err := p.fill(i); err != nil {
				return err
			}
			usable.Insert(port.NodePort)
		}
		key := portKey{port.Protocol, port.NodePort}
		if seen.Has(key) {
			return invalidService(p.service, field.Duplicate(nodePortPath(i), port.NodePort))
		}
		seen.Insert(key)
	}
	return nil
}

func nodePortPath(index int) *field.Path {
	return field.NewPath("spec", "ports").Index(index).Child("nodePort")
}

// fill takes the node port that a port asks for, or any if it asks for none.
func (p nodePortPicker) fill(index int) error {
	port := &p.service.Spec.Ports[index].NodePort
	switch err := p.take(port); {
	case err == nil:
		return nil
	case *port == 0:
		return apierrors.NewInternalError(fmt.Errorf("failed to allocate a nodePort: %w", err))
	default:
		return invalidService(p.service, field.Invalid(nodePortPath(index), *port, err.Error()))
	}
}

func (p nodePortPicker) fillHealthCheck() error {
	port := &p.service.Spec.HealthCheckNodePort
	switch err := p.take(port); {
	case err == nil:
		return nil
	case *port == 0:
		return apierrors.NewInternalError(fmt.Errorf("failed to allocate a HealthCheck NodePort 0: %w", err))
	default:
		return apierrors.NewInternalError(fmt.Errorf("failed to allocate requested HealthCheck NodePort %d: %w", *port, err))
	}
}

func (p nodePortPicker) take(port *int32) error {
	switch {
	case *port == 0:
		if *port = p.pick(); *port == 0 {
			return errors.New("range is full")
		}
	// Kubernetes does not check the range in a dry run.
	case !p.DryRun && !p.NodePorts.Contains(int(*port)):
		return fmt.Errorf("provided port is not in the valid range. The range of valid ports is %s", p.NodePorts)
	case !p.isFree(*port):
		return errors.New("provided port is already allocated")
	}
	p.own.Insert(*port)
	return nil
}

func (p nodePortPicker) isFree(port int32) bool {
	return !p.own.Has(port) && !p.Taken(nodePortAllocation(port))
}

// pick returns a free port, or 0.
func (p nodePortPicker) pick() int32 {
	if p.DryRun {
		// A port above the usual range, so that the answer cannot be taken for a reservation.
		return slices.Max(append(p.own.UnsortedList(), 32768)) + 1
	}
	base, size, staticBand := p.NodePorts.Base, p.NodePorts.Size, 0
	if size > 16 {
		staticBand = min(max(size/32, 16), 128)
	}
	// A port that a later entry of the same Service asks for is not free either.
	asked := heldNodePorts(&p.service.Spec)
	offset, found := pickFree(size, staticBand, func(offset int) bool {
		port := int32(base + offset)
		return !asked.Has(port) && p.isFree(port)
	})
	if !found {
		return 0
	}
	return int32(base + offset)
}
