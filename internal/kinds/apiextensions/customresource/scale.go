package customresource

import (
	"errors"
	"fmt"
	"math"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

func (v *version) scalePaths() *apiextensionsv1.CustomResourceSubresourceScale {
	if v.Subresources == nil {
		return nil
	}
	return v.Subresources.Scale
}

func (v *version) scale() *kinds.Scale[custom] {
	paths := v.scalePaths()
	if paths == nil {
		return nil
	}
	wantedAt := steps(paths.SpecReplicasPath)
	return &kinds.Scale[custom]{
		ReplicasKey: wantedAt,
		Get: func(obj custom) (int32, int32, string, error) {
			wanted, _, wantedErr := unstructured.NestedInt64(obj.Object, wantedAt...)
			current, _, currentErr := unstructured.NestedInt64(obj.Object, steps(paths.StatusReplicasPath)...)
			selector, selectorErr := selectorOf(obj, paths)
			return int32(wanted), int32(current), selector, errors.Join(wantedErr, currentErr, selectorErr)
		},
		CheckRead: func(obj custom) error {
			if _, set, _ := unstructured.NestedFieldNoCopy(obj.Object, wantedAt...); !set {
				return apierrors.NewInternalError(fmt.Errorf("the spec replicas field %q does not exist", paths.SpecReplicasPath))
			}
			return nil
		},
		Set: func(obj custom, wanted int32) error {
			return unstructured.SetNestedField(obj.Object, int64(wanted), wantedAt...)
		},
	}
}

func selectorOf(obj custom, paths *apiextensionsv1.CustomResourceSubresourceScale) (string, error) {
	if paths.LabelSelectorPath == nil || *paths.LabelSelectorPath == "" {
		return "", nil
	}
	selector, _, err := unstructured.NestedString(obj.Object, steps(*paths.LabelSelectorPath)...)
	return selector, err
}

func (v *version) validateWantedScale(obj custom) field.ErrorList {
	if paths := v.scalePaths(); paths != nil {
		return validateReplicas(obj, paths.SpecReplicasPath)
	}
	return nil
}

func (v *version) validateCurrentScale(obj custom) field.ErrorList {
	paths := v.scalePaths()
	if paths == nil {
		return nil
	}
	errs := validateReplicas(obj, paths.StatusReplicasPath)
	if selector, err := selectorOf(obj, paths); err != nil {
		errs = append(errs, field.Invalid(field.NewPath(*paths.LabelSelectorPath), selector, err.Error()))
	}
	return errs
}

func validateReplicas(obj custom, path string) field.ErrorList {
	var problem string
	replicas, _, err := unstructured.NestedInt64(obj.Object, steps(path)...)
	switch {
	case err != nil:
		problem = err.Error()
	case replicas < 0:
		problem = "should be a non-negative integer"
	case replicas > math.MaxInt32:
		problem = fmt.Sprintf("should be less than or equal to %d", math.MaxInt32)
	default:
		return nil
	}
	return field.ErrorList{field.Invalid(field.NewPath(path), replicas, problem)}
}
