package storage

import (
	"maps"
	"slices"
	"strings"
	"time"

	storagev1alpha1 "k8s.io/api/storage/v1alpha1"
	storagev1beta1 "k8s.io/api/storage/v1beta1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

var attributesClass = kinds.Define(kinds.Spec[*storagev1beta1.VolumeAttributesClass]{
	Info:  attributesClassInfo(storagev1beta1.SchemeGroupVersion),
	Rules: kinds.Rules[*storagev1beta1.VolumeAttributesClass]{Validate: validateAttributesClass},
	Columns: []kinds.Column[*storagev1beta1.VolumeAttributesClass]{
		kinds.NameColumn[*storagev1beta1.VolumeAttributesClass](),
		{
			Name: "DriverName", Description: storagev1beta1.VolumeAttributesClass{}.SwaggerDoc()["driverName"],
			Cell: func(c *storagev1beta1.VolumeAttributesClass, _ time.Time) any { return c.DriverName },
		},
		kinds.AgeColumn[*storagev1beta1.VolumeAttributesClass](),
	},
})

var alphaAttributesClass = kinds.View(
	kinds.Spec[*storagev1alpha1.VolumeAttributesClass]{Info: alphaAttributesClassInfo()},
	attributesClass,
	func(c *storagev1alpha1.VolumeAttributesClass) *storagev1beta1.VolumeAttributesClass {
		return new(storagev1beta1.VolumeAttributesClass(*c))
	},
	func(c *storagev1beta1.VolumeAttributesClass) *storagev1alpha1.VolumeAttributesClass {
		return new(storagev1alpha1.VolumeAttributesClass(*c))
	},
)

func attributesClassInfo(version schema.GroupVersion) kinds.Info {
	return kinds.Info{
		GroupVersion: version, Name: "VolumeAttributesClass", Resource: "volumeattributesclasses",
		ShortNames: []string{"vac"}, ReturnDeleted: true,
	}
}

func alphaAttributesClassInfo() kinds.Info {
	info := attributesClassInfo(storagev1alpha1.SchemeGroupVersion)
	info.Deprecation = "storage.k8s.io/v1alpha1 VolumeAttributesClass is deprecated in v1.32+, unavailable in v1.35+"
	info.RemovedIn = "1.35"
	return info
}

func validateAttributesClass(_ *kinds.Request, c, old *storagev1beta1.VolumeAttributesClass) field.ErrorList {
	var p kinds.Problems
	p.RequireValid(field.NewPath("driverName"), strings.ToLower(c.DriverName), validation.IsQualifiedName)
	if len(c.Parameters) == 0 {
		p.Missing(field.NewPath("parameters"), "must contain at least one key/value pair")
	}
	p.Add(validateParameters(c.Parameters)...)
	if old == nil {
		return p.Errors
	}
	return slices.Concat(p.Errors,
		forbidUpdate("driverName", c.DriverName == old.DriverName),
		forbidUpdate("parameters", maps.Equal(c.Parameters, old.Parameters)))
}
