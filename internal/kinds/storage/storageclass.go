package storage

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	maxParameters = 512
	maxMapBytes   = 256 << 10
)

var storageClass = kinds.Define(kinds.Spec[*storagev1.StorageClass]{
	Info: kinds.Info{
		GroupVersion: storagev1.SchemeGroupVersion, Name: "StorageClass", Resource: "storageclasses",
		ShortNames: []string{"sc"}, ReturnDeleted: true,
	},
	Default: func(_ *release.Release, c *storagev1.StorageClass) {
		kinds.DefaultPointer(&c.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
		kinds.DefaultPointer(&c.VolumeBindingMode, storagev1.VolumeBindingImmediate)
	},
	Rules:   kinds.Rules[*storagev1.StorageClass]{Validate: validateStorageClass, Warn: warnStorageClass},
	Columns: storageClassColumns(),
})

func validateStorageClass(_ *kinds.Request, c, old *storagev1.StorageClass) field.ErrorList {
	var p kinds.Problems
	p.RequireValid(field.NewPath("provisioner"), strings.ToLower(c.Provisioner), validation.IsQualifiedName)
	p.Add(validateParameters(c.Parameters)...)
	if *c.ReclaimPolicy != "" {
		p.Add(kinds.OneOf(field.NewPath("reclaimPolicy"), *c.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain)...)
	}
	p.Add(kinds.OneOf(field.NewPath("volumeBindingMode"), *c.VolumeBindingMode,
		storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)...)
	p.Add(validateTopologies(c.AllowedTopologies, field.NewPath("allowedTopologies"))...)
	if old != nil {
		p.Add(forbidUpdate("parameters", maps.Equal(c.Parameters, old.Parameters))...)
		p.Add(forbidUpdate("provisioner", c.Provisioner == old.Provisioner)...)
		p.Add(forbidUpdate("reclaimPolicy", *c.ReclaimPolicy == *old.ReclaimPolicy)...)
		p.Immutable(field.NewPath("volumeBindingMode"), c.VolumeBindingMode, old.VolumeBindingMode)
	}
	return p.Errors
}

func forbidUpdate(name string, unchanged bool) field.ErrorList {
	if unchanged {
		return nil
	}
	return field.ErrorList{field.Forbidden(field.NewPath(name), "updates to "+name+" are forbidden.")}
}

func validateParameters(parameters map[string]string) field.ErrorList {
	var errs field.ErrorList
	path := field.NewPath("parameters")
	if len(parameters) > maxParameters {
		return field.ErrorList{field.TooLong(path, "", maxParameters)}
	}
	if _, unnamed := parameters[""]; unnamed {
		errs = append(errs, field.Invalid(path, "", "field can not be empty."))
	}
	return append(errs, validateMapSize(parameters, path)...)
}

func validateMapSize(entries map[string]string, path *field.Path) field.ErrorList {
	size := 0
	for key, value := range entries {
		size += len(key) + len(value)
	}
	if size > maxMapBytes {
		return field.ErrorList{field.TooLong(path, "", maxMapBytes)}
	}
	return nil
}

func validateTopologies(terms []corev1.TopologySelectorTerm, path *field.Path) field.ErrorList {
	var p kinds.Problems
	seen := sets.New("map[]") // Kubernetes reports even one empty term as a repeat
	for i, term := range terms {
		expressions := path.Index(i).Child("matchLabelExpressions")
		values := map[string][]string{}
		for j, expression := range term.MatchLabelExpressions {
			at := expressions.Index(j)
			if len(expression.Values) == 0 {
				p.Missing(at.Child("values"), "")
			}
			p.Add(kinds.Unique(at.Child("values"), "", expression.Values)...)
			p.Add(metavalidation.ValidateLabelName(expression.Key, at.Child("key"))...)
			if _, repeated := values[expression.Key]; repeated {
				p.Add(field.Duplicate(at.Child("key"), expression.Key))
			}
			values[expression.Key] = slices.Compact(slices.Sorted(slices.Values(expression.Values)))
		}
		// Maps print in key order, so terms that differ only in order print alike.
		meaning := fmt.Sprintf("%q", values)
		if seen.Has(meaning) {
			p.Add(field.Duplicate(expressions, ""))
		}
		seen.Insert(meaning)
	}
	return p.Errors
}

func warnStorageClass(_ *kinds.Request, c, _ *storagev1.StorageClass) []string {
	var warnings []string
	for i, term := range c.AllowedTopologies {
		for j, expression := range term.MatchLabelExpressions {
			path := field.NewPath("allowedTopologies").Index(i).Child("matchLabelExpressions").Index(j).Child("key")
			warnings = append(warnings, adviseOnLabel(path, expression.Key)...)
		}
	}
	return warnings
}

func adviseOnLabel(path *field.Path, key string) []string {
	if advice := podspec.NodeLabelAdvice(key); advice != "" {
		return []string{path.String() + ": " + advice}
	}
	return nil
}

func classNameCell(c *storagev1.StorageClass, _ time.Time) any {
	if c.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
		c.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true" {
		return c.Name + " (default)"
	}
	return c.Name
}

func storageClassColumns() []kinds.Column[*storagev1.StorageClass] {
	type class = *storagev1.StorageClass
	doc := storagev1.StorageClass{}.SwaggerDoc()
	name := kinds.NameColumn[class]()
	name.Cell = classNameCell
	return []kinds.Column[class]{
		name,
		{Name: "Provisioner", Description: doc["provisioner"], Cell: func(c class, _ time.Time) any { return c.Provisioner }},
		{Name: "ReclaimPolicy", Description: doc["reclaimPolicy"], Cell: func(c class, _ time.Time) any {
			return string(*c.ReclaimPolicy)
		}},
		{Name: "VolumeBindingMode", Description: doc["volumeBindingMode"], Cell: func(c class, _ time.Time) any {
			return string(*c.VolumeBindingMode)
		}},
		{Name: "AllowVolumeExpansion", Description: doc["allowVolumeExpansion"], Cell: func(c class, _ time.Time) any {
			return ptr.Deref(c.AllowVolumeExpansion, false)
		}},
		kinds.AgeColumn[class](),
	}
}
