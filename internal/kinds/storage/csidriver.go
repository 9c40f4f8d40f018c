package storage

import (
	"strings"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

var csiDriver = kinds.Define(kinds.Spec[*storagev1.CSIDriver]{
	Info: kinds.Info{
		GroupVersion: storagev1.SchemeGroupVersion, Name: "CSIDriver", Resource: "csidrivers",
		RequireVersion: true, ReturnDeleted: true,
	},
	Default: defaultDriver,
	Rules:   kinds.Rules[*storagev1.CSIDriver]{Prepare: prepareDriver, Validate: validateDriver},
	Columns: driverColumns(),
})

func defaultDriver(r *release.Release, d *storagev1.CSIDriver) {
	spec := &d.Spec
	kinds.DefaultPointer(&spec.AttachRequired, true)
	kinds.DefaultPointer(&spec.PodInfoOnMount, false)
	kinds.DefaultPointer(&spec.StorageCapacity, false)
	kinds.DefaultPointer(&spec.RequiresRepublish, false)
	kinds.DefaultPointer(&spec.FSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
	if len(spec.VolumeLifecycleModes) == 0 {
		spec.VolumeLifecycleModes = []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecyclePersistent}
	}
	if r.Enabled("SELinuxMountReadWriteOncePod") {
		kinds.DefaultPointer(&spec.SELinuxMount, false)
	}
}

func prepareDriver(r *kinds.Request, d, old *storagev1.CSIDriver) {
	if !r.Enabled("SELinuxMountReadWriteOncePod") && (old == nil || old.Spec.SELinuxMount == nil) {
		d.Spec.SELinuxMount = nil
	}
	// Unlike other kinds' generations, this one starts at 0.
	if old != nil && kinds.SpecDiffers(d, old) {
		d.Generation = old.Generation + 1
	}
}

func validateDriver(_ *kinds.Request, d, old *storagev1.CSIDriver) field.ErrorList {
	spec, path := &d.Spec, field.NewPath("spec")
	p := kinds.Problems{Errors: kinds.OneOf(path.Child("fsGroupPolicy"), *spec.FSGroupPolicy,
		storagev1.FileFSGroupPolicy, storagev1.NoneFSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)}
	audiences := sets.New[string]()
	for i, request := range spec.TokenRequests {
		if at := path.Child("tokenRequests").Index(i); audiences.Has(request.Audience) {
			p.Add(field.Duplicate(at.Child("audience"), request.Audience))
		} else {
			p.Add(kinds.TokenLifetime(at.Child("expirationSeconds"), request.ExpirationSeconds)...)
		}
		audiences.Insert(request.Audience)
	}
	for _, mode := range spec.VolumeLifecycleModes {
		p.Add(kinds.OneOf(path.Child("volumeLifecycleModes"), mode, storagev1.VolumeLifecyclePersistent, storagev1.VolumeLifecycleEphemeral)...)
	}
	if old != nil {
		// The misspelled path is the one that Kubernetes reports.
		p.Immutable(path.Child("attachedRequired"), spec.AttachRequired, old.Spec.AttachRequired)
		p.Immutable(path.Child("volumeLifecycleModes"), spec.VolumeLifecycleModes, old.Spec.VolumeLifecycleModes)
	}
	return p.Errors
}

func driverColumns() []kinds.Column[*storagev1.CSIDriver] {
	type driver = *storagev1.CSIDriver
	doc := storagev1.CSIDriverSpec{}.SwaggerDoc()
	flag := func(title, name string, value func(driver) *bool) kinds.Column[driver] {
		return kinds.Column[driver]{Name: title, Type: "boolean", Description: doc[name], Cell: func(d driver, _ time.Time) any {
			return *value(d)
		}}
	}
	return []kinds.Column[driver]{
		kinds.NameColumn[driver](),
		flag("AttachRequired", "attachRequired", func(d driver) *bool { return d.Spec.AttachRequired }),
		flag("PodInfoOnMount", "podInfoOnMount", func(d driver) *bool { return d.Spec.PodInfoOnMount }),
		flag("StorageCapacity", "storageCapacity", func(d driver) *bool { return d.Spec.StorageCapacity }),
		{Name: "TokenRequests", Description: doc["tokenRequests"], Cell: func(d driver, _ time.Time) any {
			if len(d.Spec.TokenRequests) == 0 {
				return "<unset>"
			}
			var audiences []string
			for _, request := range d.Spec.TokenRequests {
				audiences = append(audiences, request.Audience)
			}
			return strings.Join(audiences, ",")
		}},
		flag("RequiresRepublish", "requiresRepublish", func(d driver) *bool { return d.Spec.RequiresRepublish }),
		{Name: "Modes", Description: doc["volumeLifecycleModes"], Cell: func(d driver, _ time.Time) any {
			var modes []string
			for _, mode := range d.Spec.VolumeLifecycleModes {
				modes = append(modes, string(mode))
			}
			return strings.Join(modes, ",")
		}},
		kinds.AgeColumn[driver](),
	}
}
