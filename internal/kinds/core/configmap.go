package core

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

var configMap = kinds.Define(kinds.Spec[*corev1.ConfigMap]{
	Info: kinds.Info{
		GroupVersion: corev1.SchemeGroupVersion, Name: "ConfigMap", Resource: "configmaps",
		ShortNames: []string{"cm"}, Namespaced: true,
	},
	Rules: kinds.Rules[*corev1.ConfigMap]{Validate: validateConfigMap},
	Columns: []kinds.Column[*corev1.ConfigMap]{
		kinds.NameColumn[*corev1.ConfigMap](),
		{Name: "Data", Description: corev1.ConfigMap{}.SwaggerDoc()["data"], Cell: func(c *corev1.ConfigMap, _ time.Time) any {
			return len(c.Data) + len(c.BinaryData)
		}},
		kinds.AgeColumn[*corev1.ConfigMap](),
	},
})

func validateConfigMap(_ *kinds.Request, c, old *corev1.ConfigMap) field.ErrorList {
	var errs field.ErrorList
	if old != nil && ptr.Deref(old.Immutable, false) {
		errs = slices.Concat(
			frozen("immutable", c.Immutable, old.Immutable),
			frozen("data", c.Data, old.Data),
			frozen("binaryData", c.BinaryData, old.BinaryData),
		)
	}
	size := 0
	for _, key := range slices.Sorted(maps.Keys(c.Data)) {
		path := field.NewPath("data").Key(key)
		errs = append(errs, kinds.Invalid(path, key, validation.IsConfigMapKey(key))...)
		if _, twice := c.BinaryData[key]; twice {
			errs = append(errs, field.Invalid(path, key, "duplicate of key present in binaryData"))
		}
		size += len(c.Data[key])
	}
	for _, key := range slices.Sorted(maps.Keys(c.BinaryData)) {
		errs = append(errs, kinds.Invalid(field.NewPath("binaryData").Key(key), key, validation.IsConfigMapKey(key))...)
		size += len(c.BinaryData[key])
	}
	if size > corev1.MaxSecretSize {
		errs = append(errs, field.TooLong(field.NewPath(""), "", corev1.MaxSecretSize))
	}
	return errs
}

// frozen refuses a change to a field of a ConfigMap or Secret that is marked immutable.
func frozen(name string, value, old any) field.ErrorList {
	if apiequality.Semantic.DeepEqual(value, old) {
		return nil
	}
	return field.ErrorList{field.Forbidden(field.NewPath(name), "field is immutable when `immutable` is set")}
}
