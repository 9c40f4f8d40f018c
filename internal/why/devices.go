package why

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/ptr"
)

// deviceClaim, deviceRequest and deviceSlice read every version of the API: the beta ones nest their fields otherwise.
type deviceClaim struct {
	Spec struct {
		Devices struct {
			Requests []deviceRequest `json:"requests"`
		} `json:"devices"`
	} `json:"spec"`
	Status resourcev1.ResourceClaimStatus `json:"status"`
}

type deviceRequest struct {
	resourcev1.ExactDeviceRequest `json:",inline"`
	Name                          string                         `json:"name"`
	Exactly                       *resourcev1.ExactDeviceRequest `json:"exactly"`
}

type deviceSlice struct {
	Spec struct {
		Driver  string                  `json:"driver"`
		Pool    resourcev1.ResourcePool `json:"pool"`
		Devices []struct {
			resourcev1.Device `json:",inline"`
			Basic             *resourcev1.Device `json:"basic"`
		} `json:"devices"`
	} `json:"spec"`
}

type deviceID struct{ driver, pool, name string }

// blameDeviceClaims reports whether something is wrong with one.
func (f finding) blameDeviceClaims(pod *corev1.Pod) bool {
	for _, entry := range pod.Spec.ResourceClaims {
		name := entry.ResourceClaimName
		for _, made := range pod.Status.ResourceClaimStatuses {
			if made.Name == entry.Name {
				name = made.ResourceClaimName
			}
		}
		if name != nil {
			f.follow(f.need(deviceClaims, *name))
		} else if f.need(deviceClaimTemplates, ptr.Deref(entry.ResourceClaimTemplateName, "")) != nil {
			f.blameUnmadeClaim("FailedResourceClaimCreation")
		}
	}
	return f.explained()
}

// need returns an object that the pod names, or blames its absence.
func (f finding) need(kind schema.GroupKind, name string) *object {
	obj, missing := f.get(kind, f.Namespace, name)
	if missing {
		f.because(Cause{
			Reason: "Missing" + kind.Kind, Message: fmt.Sprintf("The %s %q does not exist.", kind.Kind, name),
			Fix: fmt.Sprintf("Create the %s %q in the namespace %s, or correct the name in the pod's spec.", kind.Kind, name, f.Namespace),
		})
	}
	return obj
}

// blameUnmadeClaim is for a claim that a controller should have made from the pod's template.
func (f finding) blameUnmadeClaim(reason string) {
	cause := Cause{Reason: "ClaimNotCreated", Message: "A claim has not been made from its template.", Fix: "Wait a moment. If it stays so, check that the controller for such claims runs."}
	if event := f.latest(hasReason(reason)); event != nil {
		cause.Details, cause.Fix = []string{event.Message}, "Change the template, or the quota or policy that the message names."
	}
	f.because(cause)
}

func (f finding) examineDeviceClaim(claim *deviceClaim) {
	if allocation := claim.Status.Allocation; allocation != nil {
		f.fine("has %s", plural(len(allocation.Devices.Results), "device"))
		return
	}
	f.wrong("cannot get its devices")
	for _, request := range claim.Spec.Devices.Requests {
		if asked := cmp.Or(request.Exactly, &request.ExactDeviceRequest); asked.DeviceClassName != "" {
			f.explainRequest(request.Name, asked)
		}
	}
	if !f.explained() {
		f.fine("will get its devices once a pod that uses it has a node")
	}
}

// explainRequest finds what holds for the whole cluster. What one node lacks is left to the scheduler's message.
func (f finding) explainRequest(name string, asked *resourcev1.ExactDeviceRequest) {
	class, missing := f.get(deviceClasses, "", asked.DeviceClassName)
	if missing {
		f.because(Cause{
			Reason: "MissingDeviceClass", Message: fmt.Sprintf("The DeviceClass %q of its request %q does not exist.", asked.DeviceClassName, name),
			Fix: fmt.Sprintf("Install the driver that brings the DeviceClass %q, or create the claim again with another deviceClassName.", asked.DeviceClassName),
		})
	}
	if _, readable := f.tryList(deviceSlices, ""); class == nil || !readable {
		return
	}
	matching, published, err := f.devicesMatching(slices.Concat(as[resourcev1.DeviceClass](class).Spec.Selectors, asked.Selectors))
	taken, holders := f.holdersOf(matching)
	wanted := int(asked.Count)
	if asked.AllocationMode == resourcev1.DeviceAllocationModeAll {
		wanted = len(matching)
	}
	switch {
	case err != nil:
		f.because(Cause{
			Reason: "BadSelector", Message: fmt.Sprintf("A selector of its request %q, or of the DeviceClass %q, fails.", name, class.GetName()), Details: []string{err.Error()},
			Fix: "Correct that selector, or guard the attribute with has(). A class can be edited; a claim or template must be created again.",
		})
	case len(matching) < wanted:
		f.because(Cause{
			Reason: "NoMatchingDevice", Message: fmt.Sprintf("Its request %q needs %s, and matches %d of the cluster's %d.", name, plural(wanted, "device"), len(matching), published),
			Fix: "Check that the driver runs and publishes such devices (kubectl get resourceslices), or relax the selectors.",
		})
	case len(matching)-taken < wanted && !ptr.Deref(asked.AdminAccess, false):
		f.because(Cause{
			Reason: "DevicesInUse", Message: fmt.Sprintf("Its request %q needs %s, and %d of the %d that match are in use.", name, plural(wanted, "device"), taken, len(matching)),
			Details: []string{"Held by " + some(holders)},
			Fix:     "Wait for the pods of those claims to end, name one of those claims to share its devices, or add devices.",
		})
	}
}

func (in *inquiry) devicesMatching(selectors []resourcev1.DeviceSelector) (matching map[deviceID]bool, published int, err error) {
	if in.selectors == nil {
		const cached = 100
		in.selectors = cel.NewCache(cached, cel.Features{})
	}
	matching = map[deviceID]bool{}
	for _, obj := range in.list(deviceSlices, "") {
		slice := as[deviceSlice](obj).Spec
		for _, listed := range slice.Devices {
			id, device := deviceID{slice.Driver, slice.Pool.Name, listed.Name}, cmp.Or(listed.Basic, &listed.Device)
			published++
			matches, err := in.matchesAll(selectors, cel.Device{Driver: id.driver, Attributes: device.Attributes, Capacity: device.Capacity})
			if err != nil {
				return nil, 0, fmt.Errorf("on the device %s/%s/%s: %w", id.driver, id.pool, id.name, err)
			} else if matches {
				matching[id] = true
			}
		}
	}
	return matching, published, nil
}

// matchesAll passes over a selector that does not compile here: a cluster of a later version has accepted it.
func (in *inquiry) matchesAll(selectors []resourcev1.DeviceSelector, device cel.Device) (bool, error) {
	for _, selector := range selectors {
		expression := ptr.Deref(selector.CEL, resourcev1.CELDeviceSelector{}).Expression
		if program := in.selectors.GetOrCompile(expression); program.Error == nil {
			if matches, _, err := program.DeviceMatches(in.ctx, device); err != nil {
				return false, fmt.Errorf("%w, in: %s", err, expression)
			} else if !matches {
				return false, nil
			}
		}
	}
	return true, nil
}

// holdersOf counts those of the devices that are in use, and names their claims.
func (in *inquiry) holdersOf(devices map[deviceID]bool) (taken int, holders []string) {
	for _, obj := range in.list(deviceClaims, "") {
		for _, result := range ptr.Deref(as[deviceClaim](obj).Status.Allocation, resourcev1.AllocationResult{}).Devices.Results {
			if devices[deviceID{result.Driver, result.Pool, result.Device}] && !ptr.Deref(result.AdminAccess, false) && result.ShareID == nil {
				taken, holders = taken+1, append(holders, obj.GetNamespace()+"/"+obj.GetName())
			}
		}
	}
	return taken, slices.Compact(holders)
}
