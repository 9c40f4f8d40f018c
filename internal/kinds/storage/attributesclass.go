package storage

import (
	"maps"
	"slices"
	"strings"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	storagev1alpha1 "k8s.io/api/storage/v1alpha1"
	storagev1beta1 "k8s.io/api/storage/v1beta1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

var attributesClass = kinds.Deprecate(kinds.Define(kinds.Spec[*storagev1beta1.VolumeAttributesClass]{
	Info: kinds.Info{
		GroupVersion: storagev1beta1.SchemeGroupVersion, Name: "VolumeAttributesClass", Resource: "volumeattributesclasses",
		ShortNames: []string{"vac"}, ReturnDeleted: true,
	},
	Rules: kinds.Rules[*storagev1beta1.VolumeAttributesClass]{Validate: validateAttributesClass},
	Columns: []kinds.Column[*storagev1beta1.VolumeAttributesClass]{
		kinds.NameColumn[*storagev1beta1.VolumeAttributesClass](),
		{
			Name: "DriverName", Description: storagev1beta1.VolumeAttributesClass{}.SwaggerDoc()["driverName"],
			Cell: func(c *storagev1beta1.VolumeAttributesClass, _ time.Time) any { return c.DriverName },
		},
		kinds.AgeColumn[*storagev1beta1.VolumeAttributesClass](),
	},
}), 34, 37, "v1")

var (
	stableAttributesClass = kinds.Twin[*storagev1.VolumeAttributesClass, *storagev1beta1.VolumeAttributesClass](attributesClass, storagev1.SchemeGroupVersion)
	alphaAttributesClass  = kinds.Deprecate(
		kinds.Twin[*storagev1alpha1.VolumeAttributesClass, *storagev1beta1.VolumeAttributesClass](attributesClass, storagev1alpha1.SchemeGroupVersion),
		32, 35, "")
)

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
