package resource

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/podspec"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	maxDevices          = 128
	maxDeviceProperties = 32
	maxIdentifierLength = 32
	maxAttributeLength  = 64
)

type slice = v1beta1.ResourceSlice

var resourceSlice = kinds.Define(kinds.Spec[*slice]{
	Info:        info("ResourceSlice", "resourceslices", false),
	Default:     defaultSlice,
	Rules:       kinds.Rules[*slice]{Validate: validateSlice},
	SpecChanged: kinds.SpecDiffers[*slice],
	Fields: map[string]func(*slice) string{
		"spec.nodeName": func(s *slice) string { return s.Spec.NodeName },
		"spec.driver":   func(s *slice) string { return s.Spec.Driver },
	},
	Columns: []kinds.Column[*slice]{
		kinds.NameColumn[*slice](),
		{Name: "Node", Description: "The node that has the devices, if one has.", Cell: func(s *slice, _ time.Time) any { return s.Spec.NodeName }},
		{Name: "Driver", Description: "The driver that publishes the devices.", Cell: func(s *slice, _ time.Time) any { return s.Spec.Driver }},
		{Name: "Pool", Description: "The pool that the devices belong to.", Cell: func(s *slice, _ time.Time) any { return s.Spec.Pool.Name }},
		kinds.AgeColumn[*slice](),
	},
})

// defaultSlice follows the versions whose own form of a device has no "basic" to leave out.
func defaultSlice(r *release.Release, s *slice) {
	for i := 0; i < len(s.Spec.Devices) && r.AtLeast(33); i++ {
		kinds.DefaultPointer(&s.Spec.Devices[i].Basic, v1beta1.BasicDevice{})
	}
}

func validateSlice(r *kinds.Request, s, old *slice) field.ErrorList {
	path, spec := field.NewPath("spec"), s.Spec
	errs := append(podspec.ValidateDriverName(path.Child("driver"), spec.Driver), validatePool(path.Child("pool"), spec.Pool)...)
	if old != nil {
		errs = slices.Concat(errs,
			apivalidation.ValidateImmutableField(spec.Pool.Name, old.Spec.Pool.Name, path.Child("pool", "name")),
			apivalidation.ValidateImmutableField(spec.Driver, old.Spec.Driver, path.Child("driver")),
			apivalidation.ValidateImmutableField(spec.NodeName, old.Spec.NodeName, path.Child("nodeName")))
	}
	return slices.Concat(errs,
		validateReach(r, path, spec),
		validateList(path.Child("devices"), spec.Devices, maxDevices, func(path *field.Path, d v1beta1.Device) field.ErrorList {
			return validateDevice(r, path, d)
		}),
		kinds.Unique(path.Child("devices"), "name", kinds.Map(spec.Devices, func(d v1beta1.Device) string { return d.Name })))
}

func validatePool(path *field.Path, pool v1beta1.ResourcePool) field.ErrorList {
	errs := validatePoolName(path.Child("name"), pool.Name)
	if pool.ResourceSliceCount <= 0 {
		errs = append(errs, field.Invalid(path.Child("resourceSliceCount"), pool.ResourceSliceCount, "must be greater than zero"))
	}
	if pool.Generation < 0 {
		errs = append(errs, field.Invalid(path.Child("generation"), pool.Generation, "must be greater than or equal to zero"))
	}
	return errs
}

func validatePoolName(path *field.Path, name string) field.ErrorList {
	if name == "" {
		return field.ErrorList{field.Required(path, "")}
	}
	errs := validateLength(path, len(name), validation.DNS1123SubdomainMaxLength)
	for part := range strings.SplitSeq(name, "/") {
		errs = append(errs, validateSubdomain(path, part)...)
	}
	return errs
}

// validateReach checks which nodes can use the devices.
func validateReach(r *kinds.Request, path *field.Path, spec v1beta1.ResourceSliceSpec) field.ErrorList {
	var errs field.ErrorList
	if spec.NodeName != "" {
		errs = validateSubdomain(path.Child("nodeName"), spec.NodeName)
	}
	if selector, path := spec.NodeSelector, path.Child("nodeSelector"); selector != nil {
		if errs = append(errs, podspec.ValidateNodeSelector(selector, path)...); r.Release.Minor() > lastClassicMinor {
			errs = append(errs, podspec.ValidateSelectorValues(selector, path)...)
		}
		if len(selector.NodeSelectorTerms) != 1 {
			errs = append(errs, field.Invalid(path.Child("nodeSelectorTerms"), selector.NodeSelectorTerms, "must have exactly one node selector term"))
		}
	}
	return append(errs, exactlyOne(path, nil, "exactly one of `nodeName`, `nodeSelector`, or `allNodes` is required",
		spec.NodeName != "", spec.NodeSelector != nil, spec.AllNodes)...)
}

func exactlyOne(path *field.Path, value any, message string, set ...bool) field.ErrorList {
	switch first := slices.Index(set, true); {
	case first < 0:
		return field.ErrorList{field.Required(path, message)}
	case slices.Contains(set[first+1:], true):
		return field.ErrorList{field.Invalid(path, value, message)}
	}
	return nil
}

func validateDevice(r *kinds.Request, path *field.Path, device v1beta1.Device) field.ErrorList {
	errs := validateLabel(path.Child("name"), device.Name)
	basic := device.Basic
	switch {
	case r.AtLeast(firstMinorWithV1Form):
		basic = cmp.Or(basic, &v1beta1.BasicDevice{})
	case basic == nil:
		return append(errs, field.Required(path.Child("basic"), ""))
	default:
		path = path.Child("basic")
	}
	for _, name := range slices.Sorted(maps.Keys(basic.Attributes)) {
		path := path.Child("attributes").Key(shorten(name))
		errs = append(append(errs, validateQualifiedName(path, string(name))...), validateAttribute(path, basic.Attributes[name])...)
	}
	for _, name := range slices.Sorted(maps.Keys(basic.Capacity)) {
		errs = append(errs, validateQualifiedName(path.Child("capacity").Key(shorten(name)), string(name))...)
	}
	if count := len(basic.Attributes) + len(basic.Capacity); count > maxDeviceProperties {
		errs = append(errs, field.Invalid(path, count, fmt.Sprintf("the total number of attributes and capacities must not exceed %d", maxDeviceProperties)))
	}
	return errs
}

// shorten keeps a name that is far too long from swamping its error.
func shorten(name v1beta1.QualifiedName) string {
	const longestValid, head, tail = 96, 47, 46
	if len(name) <= longestValid {
		return string(name)
	}
	return string(name[:head] + "..." + name[len(name)-tail:])
}

var semanticVersion = sync.OnceValue(func() *regexp.Regexp {
	const (
		number     = `(0|[1-9]\d*)`
		preRelease = `(` + number + `|\d*[A-Za-z-][0-9A-Za-z-]*)`
		build      = `[0-9A-Za-z-]+`
	)
	return regexp.MustCompile(`^` + number + `(\.` + number + `){2}(-` + preRelease + `(\.` + preRelease + `)*)?(\+` + build + `(\.` + build + `)*)?$`)
})

func validateAttribute(path *field.Path, a v1beta1.DeviceAttribute) field.ErrorList {
	var errs field.ErrorList
	if text := a.StringValue; text != nil {
		errs = validateLength(path.Child("string"), len(*text), maxAttributeLength)
	}
	if version := a.VersionValue; version != nil {
		if !semanticVersion().MatchString(*version) {
			errs = append(errs, field.Invalid(path.Child("version"), *version, "must be a string compatible with semver.org spec 2.0.0"))
		}
		errs = append(errs, validateLength(path.Child("version"), len(*version), maxAttributeLength)...)
	}
	return append(errs, exactlyOne(path, a, "exactly one value must be specified",
		a.BoolValue != nil, a.IntValue != nil, a.StringValue != nil, a.VersionValue != nil)...)
}

// validateQualifiedName, like Kubernetes, lets a name with several slashes pass.
func validateQualifiedName(path *field.Path, name string) field.ErrorList {
	domain, id, qualified := strings.Cut(name, "/")
	switch {
	case name == "":
		return field.ErrorList{field.Required(path, "name required")}
	case !qualified:
		return validateIdentifier(path, name)
	case strings.Contains(id, "/"):
		return nil
	}
	errs := field.ErrorList{field.Required(path, "the domain must not be empty")}
	if domain != "" {
		errs = podspec.ValidateDriverName(path, domain)
	}
	if id == "" {
		return append(errs, field.Required(path, "the name must not be empty"))
	}
	return append(errs, validateIdentifier(path, id)...)
}

func validateIdentifier(path *field.Path, id string) field.ErrorList {
	errs := validateLength(path, len(id), maxIdentifierLength)
	for _, fault := range content.IsCIdentifier(id) {
		errs = append(errs, field.TypeInvalid(path, id, fault))
	}
	return errs
}
