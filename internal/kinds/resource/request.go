package resource

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	// firstMinorWithV1Form is the first that has subrequests, and whose errors name fields as v1 does.
	firstMinorWithV1Form = 33
	maxSubRequests       = 8
)

func defaultClaim(r *release.Release, devices *v1beta1.DeviceClaim) {
	for i := range devices.Requests {
		request := &devices.Requests[i]
		if request.DeviceClassName != "" || !r.AtLeast(firstMinorWithV1Form) {
			defaultAmount(&request.AllocationMode, &request.Count)
		}
		for j := range request.FirstAvailable {
			defaultAmount(&request.FirstAvailable[j].AllocationMode, &request.FirstAvailable[j].Count)
		}
	}
}

func defaultAmount[Mode ~string](mode *Mode, count *int64) {
	const exact = v1beta1.DeviceAllocationModeExactCount
	if *mode = cmp.Or(*mode, Mode(exact)); *mode == Mode(exact) {
		*count = cmp.Or(*count, 1)
	}
}

func asksForAdminAccess(spec v1beta1.ResourceClaimSpec) bool {
	return slices.ContainsFunc(spec.Devices.Requests, func(r v1beta1.DeviceRequest) bool { return r.AdminAccess != nil })
}

func dropAdminAccess(r *kinds.Request, spec *v1beta1.ResourceClaimSpec) {
	ungated := r.Release.Minor() <= lastClassicMinor // and then it was a plain boolean
	for i := range spec.Devices.Requests {
		if asked := &spec.Devices.Requests[i].AdminAccess; !r.Enabled("DRAAdminAccess") && (!ungated || !ptr.Deref(*asked, false)) {
			*asked = nil
		}
	}
}

// validateAdminAccess lets the members of a list have admin access only in a namespace that is labelled for it.
func validateAdminAccess(r *kinds.Request, list *field.Path, namespace string, asked []*bool) field.ErrorList {
	first := slices.IndexFunc(asked, func(asks *bool) bool { return ptr.Deref(asks, false) })
	if first < 0 || !r.AtLeast(33) {
		return nil
	}
	label := "resource.k8s.io/admin-access"
	if r.AtLeast(34) {
		label = "resource.kubernetes.io/admin-access"
	}
	if slices.ContainsFunc(r.Stored(corev1.Resource("namespaces")), func(n kinds.Object) bool {
		return n.GetName() == namespace && n.GetLabels()[label] == "true"
	}) {
		return nil
	}
	return field.ErrorList{field.Forbidden(list.Index(first).Child("adminAccess"),
		"admin access to devices requires the `"+label+": true` label on the containing namespace")}
}

func validateRequest(r *kinds.Request, path *field.Path, request v1beta1.DeviceRequest) field.ErrorList {
	errs, subRequests := validateLabel(path.Child("name"), request.Name), request.FirstAvailable
	request.FirstAvailable = nil
	if !r.AtLeast(firstMinorWithV1Form) {
		return append(errs, validateWay(r, path, request.Ways()[0])...)
	}
	if request.IsExact() {
		errs = append(errs, validateWay(r, path.Child("exactly"), request.Ways()[0])...)
	}
	list := path.Child("firstAvailable")
	return slices.Concat(errs,
		validateList(list, subRequests, maxSubRequests, func(path *field.Path, sub v1beta1.DeviceSubRequest) field.ErrorList {
			return append(validateLabel(path.Child("name"), sub.Name), validateWay(r, path, sub)...)
		}),
		kinds.Unique(list, "name", kinds.Map(subRequests, func(sub v1beta1.DeviceSubRequest) string { return sub.Name })),
		exactlyOne(path, nil, "exactly one of `exactly` or `firstAvailable` is required", request.IsExact(), len(subRequests) > 0))
}

func validateWay(r *kinds.Request, path *field.Path, way v1beta1.DeviceSubRequest) field.ErrorList {
	errs := field.ErrorList{field.Required(path.Child("deviceClassName"), "")}
	if way.DeviceClassName != "" {
		errs = validateSubdomain(path.Child("deviceClassName"), way.DeviceClassName)
	}
	errs = append(errs, validateSelectors(r, path.Child("selectors"), way.Selectors)...)
	switch mode, count := way.AllocationMode, way.Count; {
	case mode == v1beta1.DeviceAllocationModeAll && count != 0:
		errs = append(errs, field.Invalid(path.Child("count"), count, fmt.Sprintf("must not be specified when allocationMode is '%s'", mode)))
	case mode == v1beta1.DeviceAllocationModeExactCount && count <= 0:
		errs = append(errs, field.Invalid(path.Child("count"), count, "must be greater than zero"))
	}
	return append(errs, kinds.OneOf(path.Child("allocationMode"), way.AllocationMode,
		v1beta1.DeviceAllocationModeAll, v1beta1.DeviceAllocationModeExactCount)...)
}
