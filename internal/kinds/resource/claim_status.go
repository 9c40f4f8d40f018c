package resource

import (
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

const (
	maxConsumers             = 256
	maxDeviceConditions      = 8
	maxInterfaceAddresses    = 16
	maxInterfaceNameBytes    = 256
	maxHardwareAddressLength = 128
)

type (
	consumer     = v1beta1.ResourceClaimConsumerReference
	result       = v1beta1.DeviceRequestAllocationResult
	deviceStatus = v1beta1.AllocatedDeviceStatus
)

// deviceID names a device in the whole cluster.
type deviceID struct{ Driver, Pool, Device string }

func idOfResult(r result) deviceID       { return deviceID{r.Driver, r.Pool, r.Device} }
func idOfStatus(s deviceStatus) deviceID { return deviceID{s.Driver, s.Pool, s.Device} }

func resultsOf(c *claim) []result {
	if c.Status.Allocation == nil {
		return nil
	}
	return c.Status.Allocation.Devices.Results
}

func prepareStatus(r *kinds.Request, c, old *claim) {
	// A report on a device ends with its allocation.
	before, after := kinds.Map(resultsOf(old), idOfResult), kinds.Map(resultsOf(c), idOfResult)
	c.Status.Devices = slices.DeleteFunc(c.Status.Devices, func(s deviceStatus) bool {
		return slices.Contains(before, idOfStatus(s)) && !slices.Contains(after, idOfStatus(s))
	})
	if len(old.Status.Devices) == 0 && !r.Enabled("DRAResourceClaimDeviceStatus") {
		c.Status.Devices = nil
	}
	granted := slices.ContainsFunc(resultsOf(old), func(r result) bool { return r.AdminAccess != nil })
	if !r.Enabled("DRAAdminAccess") && !granted && !asksForAdminAccess(old.Spec) {
		for i := range resultsOf(c) {
			resultsOf(c)[i].AdminAccess = nil
		}
	}
}

func validateStatus(r *kinds.Request, c, old *claim) field.ErrorList {
	path, status := field.NewPath("status"), c.Status
	errs := append(validateReservations(path.Child("reservedFor"), c, old), validateReports(path.Child("devices"), c)...)
	switch {
	case status.Allocation == nil:
		return errs
	case old.Status.Allocation != nil:
		return append(errs, apivalidation.ValidateImmutableField(status.Allocation, old.Status.Allocation, path.Child("allocation"))...)
	}
	errs = append(errs, validateAdminAccess(r, path.Child("allocation", "devices", "results"), c.Namespace,
		kinds.Map(resultsOf(c), func(r result) *bool { return r.AdminAccess }))...)
	return append(errs, requestNamesOf(c.Spec).validateAllocation(path.Child("allocation"), status.Allocation)...)
}

func validateReservations(path *field.Path, c, old *claim) field.ErrorList {
	consumers := c.Status.ReservedFor
	errs := append(validateList(path, consumers, maxConsumers, validateConsumer),
		kinds.Unique(path, "uid", kinds.Map(consumers, func(c consumer) types.UID { return c.UID }))...)
	isNew := func(c consumer) bool { return !slices.Contains(old.Status.ReservedFor, c) }
	switch {
	case len(consumers) > 0 && c.Status.Allocation == nil:
		errs = append(errs, field.Forbidden(path, "may not be specified when `allocated` is not set"))
	case c.DeletionTimestamp != nil && slices.ContainsFunc(consumers, isNew):
		errs = append(errs, field.Forbidden(path, "new entries may not be added while `deallocationRequested` or `deletionTimestamp` are set"))
	}
	return errs
}

func validateConsumer(path *field.Path, c consumer) field.ErrorList {
	return slices.Concat(
		kinds.Required(path.Child("resource"), c.Resource),
		kinds.Required(path.Child("name"), c.Name),
		kinds.Required(path.Child("uid"), string(c.UID)))
}

func (n requestNames) validateAllocation(path *field.Path, allocation *v1beta1.AllocationResult) field.ErrorList {
	errs := slices.Concat(
		validateList(path.Child("devices", "results"), allocation.Devices.Results, maxListLength, n.validateResult),
		// Both the classes and the claim may have given their most.
		validateList(path.Child("devices", "config"), allocation.Devices.Config, 2*maxListLength, n.validateCopiedConfiguration))
	if allocation.NodeSelector != nil {
		errs = append(errs, validateNodeSelector(path.Child("nodeSelector"), allocation.NodeSelector)...)
	}
	return errs
}

func (n requestNames) validateResult(path *field.Path, r result) field.ErrorList {
	return append(n.validateReference(path.Child("request"), r.Request), idOfResult(r).validate(path)...)
}

func (n requestNames) validateCopiedConfiguration(path *field.Path, config v1beta1.DeviceAllocationConfiguration) field.ErrorList {
	return slices.Concat(
		kinds.RequireOneOf(path.Child("source"), config.Source, v1beta1.AllocationConfigSourceClaim, v1beta1.AllocationConfigSourceClass),
		n.validateReferences(path, config.Requests),
		validateConfiguration(path, config.DeviceConfiguration))
}

func (id deviceID) validate(path *field.Path) field.ErrorList {
	return slices.Concat(
		podspec.ValidateDriverName(path.Child("driver"), id.Driver),
		validatePoolName(path.Child("pool"), id.Pool),
		validateLabel(path.Child("device"), id.Device))
}

func validateReports(path *field.Path, c *claim) field.ErrorList {
	allocated := kinds.Map(resultsOf(c), idOfResult)
	errs := kinds.Each(path, c.Status.Devices, func(path *field.Path, report deviceStatus) field.ErrorList {
		id := idOfStatus(report)
		errs := id.validate(path)
		if !slices.Contains(allocated, id) {
			errs = append(errs, field.Invalid(path, id, "must be an allocated device in the claim"))
		}
		if count := len(report.Conditions); count > maxDeviceConditions {
			errs = append(errs, field.TooMany(path.Child("conditions"), count, maxDeviceConditions))
		}
		errs = append(errs, kinds.ValidateConditions(path.Child("conditions"), report.Conditions)...)
		if len(report.Data.Raw) > 0 {
			errs = append(errs, validateJSONObject(path.Child("data"), report.Data.Raw)...)
		}
		return append(errs, validateInterface(path.Child("networkData"), report.NetworkData)...)
	})
	return append(errs, kinds.Unique(path, "deviceID", kinds.Map(c.Status.Devices, idOfStatus))...)
}

func validateInterface(path *field.Path, data *v1beta1.NetworkDeviceData) field.ErrorList {
	if data == nil {
		return nil
	}
	return slices.Concat(
		validateLength(path.Child("interfaceName"), len(data.InterfaceName), maxInterfaceNameBytes),
		validateLength(path.Child("hardwareAddress"), len(data.HardwareAddress), maxHardwareAddressLength),
		validateList(path.Child("ips"), data.IPs, maxInterfaceAddresses, kinds.CIDR),
		kinds.Unique(path.Child("ips"), "", data.IPs))
}
