package resource

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
)

const maxOpaqueBytes = 10 * 1024

type class = v1beta1.DeviceClass

var deviceClass = kinds.Define(kinds.Spec[*class]{
	Info:        info("DeviceClass", "deviceclasses", false),
	Rules:       kinds.Rules[*class]{Validate: validateClass},
	SpecChanged: kinds.SpecDiffers[*class],
	Columns:     []kinds.Column[*class]{kinds.NameColumn[*class](), kinds.AgeColumn[*class]()},
})

func validateClass(r *kinds.Request, c, old *class) field.ErrorList {
	if old != nil && !kinds.SpecDiffers(c, old) {
		return nil
	}
	path := field.NewPath("spec")
	return append(validateSelectors(r, path.Child("selectors"), c.Spec.Selectors),
		validateList(path.Child("config"), c.Spec.Config, maxListLength,
			func(path *field.Path, config v1beta1.DeviceClassConfiguration) field.ErrorList {
				return validateConfiguration(path, config.DeviceConfiguration)
			})...)
}

func validateConfiguration(path *field.Path, config v1beta1.DeviceConfiguration) field.ErrorList {
	path = path.Child("opaque")
	if config.Opaque == nil {
		return field.ErrorList{field.Required(path, "")}
	}
	return slices.Concat(
		podspec.ValidateDriverName(path.Child("driver"), config.Opaque.Driver),
		validateJSONObject(path.Child("parameters"), config.Opaque.Parameters.Raw))
}

func validateJSONObject(path *field.Path, text []byte) field.ErrorList {
	if errs := validateLength(path, len(text), maxOpaqueBytes); errs != nil {
		return errs
	}
	var value any
	if err := json.Unmarshal(text, &value); err != nil && len(text) > 0 {
		return field.ErrorList{field.Invalid(path, "<value omitted>", "error parsing data as JSON: "+err.Error())}
	}
	switch value.(type) {
	case map[string]any:
		return nil
	case nil:
		return field.ErrorList{field.Required(path, "")}
	}
	return field.ErrorList{field.Invalid(path, "<value omitted>", "parameters must be a valid JSON object")}
}
