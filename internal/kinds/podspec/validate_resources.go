package podspec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/quantity"
)

const firstMinorWithPodHugePages = 33

// countedResources are the standard resources that count objects.
var countedResources = []corev1.ResourceName{
	corev1.ResourcePods, corev1.ResourceQuotas, corev1.ResourceServices, corev1.ResourceReplicationControllers,
	corev1.ResourceSecrets, corev1.ResourceConfigMaps, corev1.ResourcePersistentVolumeClaims,
	corev1.ResourceServicesNodePorts, corev1.ResourceServicesLoadBalancers,
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func isQualified(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") }

// isNative reports whether Kubernetes itself defines a resource.
func isNative(name corev1.ResourceName) bool {
	return !isQualified(name) || strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// isExtendedResource reports whether a name is that of a resource defined outside Kubernetes.
func isExtendedResource(name corev1.ResourceName) bool {
	return !isNative(name) && !strings.HasPrefix(string(name), corev1.DefaultResourceRequestsPrefix) &&
		len(validation.IsQualifiedName(corev1.DefaultResourceRequestsPrefix+string(name))) == 0
}

// CanOvercommit reports whether a container may request less of a resource than its limit.
func CanOvercommit(name corev1.ResourceName) bool { return isNative(name) && !isHugePages(name) }

func isContainerResource(name corev1.ResourceName) bool {
	return slices.Contains(computeResources, name) || name == corev1.ResourceEphemeralStorage || isHugePages(name)
}

// IsStandardResource reports whether a name with no domain is one that containers, claims or quotas use.
func IsStandardResource(name corev1.ResourceName) bool {
	if limited, found := strings.CutPrefix(string(name), "limits."); found {
		return isContainerResource(corev1.ResourceName(limited)) && !isHugePages(corev1.ResourceName(limited))
	}
	requested := corev1.ResourceName(strings.TrimPrefix(string(name), corev1.DefaultResourceRequestsPrefix))
	return isContainerResource(requested) || requested == corev1.ResourceStorage || slices.Contains(countedResources, name)
}

// ValidateResourceName checks that a name is standard, or else has a domain.
func ValidateResourceName(name corev1.ResourceName, path *field.Path) field.ErrorList {
	faults := validation.IsQualifiedName(string(name))
	if len(faults) == 0 && !isQualified(name) && !IsStandardResource(name) {
		faults = []string{"must be a standard resource type or fully qualified"}
	}
	return kinds.Invalid(path, name, faults)
}

// ValidateContainerResourceName checks that a container may ask for a resource.
func ValidateContainerResourceName(name corev1.ResourceName, path *field.Path) field.ErrorList {
	errs := ValidateResourceName(name, path)
	switch {
	case !isQualified(name) && !isContainerResource(name):
		errs = append(errs, field.Invalid(path, name, "must be a standard resource for containers"))
	case !isNative(name) && !isExtendedResource(name):
		errs = append(errs, field.Invalid(path, name, "doesn't follow extended resource name standard"))
	}
	return errs
}

func (c *checker) validatePodResourceName(name corev1.ResourceName, path *field.Path) field.ErrorList {
	if errs := ValidateResourceName(name, path); len(errs) > 0 {
		return errs
	}
	if !c.request.AtLeast(firstMinorWithPodHugePages) {
		return kinds.OneOf(path, name, computeResources...)
	}
	if isHugePages(name) {
		return nil
	}
	return kinds.OneOf(path, name, corev1.ResourceCPU, corev1.ResourceHugePagesPrefix, corev1.ResourceMemory)
}

// ValidateQuantity checks that an amount is not negative, and that it is whole if the resource cannot be divided.
func ValidateQuantity(name corev1.ResourceName, quantity resource.Quantity, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if quantity.Sign() < 0 {
		errs = append(errs, field.Invalid(path, quantity.String(), apivalidation.IsNegativeErrorMsg))
	}
	if quantity.MilliValue()%1000 != 0 && (slices.Contains(countedResources, name) || isExtendedResource(name)) {
		errs = append(errs, field.Invalid(path, quantity, "must be an integer"))
	}
	return errs
}

// ValidateOverhead checks the overhead of a pod or of a runtime class. It follows the rules of limits.
func ValidateOverhead(overhead corev1.ResourceList, path *field.Path) field.ErrorList {
	return problemsOf(func(c *checker) {
		c.requirements(path, &corev1.ResourceRequirements{Limits: overhead}, ValidateContainerResourceName)
	})
}

func sortedNames(list corev1.ResourceList) []corev1.ResourceName {
	return slices.Sorted(maps.Keys(list))
}

func (c *checker) requirements(path *field.Path, r *corev1.ResourceRequirements, validName func(corev1.ResourceName, *field.Path) field.ErrorList) {
	var compute, hugePages bool
	amount := func(list string, name corev1.ResourceName, quantity resource.Quantity) {
		at := path.Child(list).Key(string(name))
		c.Add(validName(name, at)...)
		c.Add(ValidateQuantity(name, quantity, at)...)
		compute = compute || slices.Contains(computeResources, name)
		if isHugePages(name) {
			hugePages = true
			c.wholePages(at, name, quantity)
		}
	}
	for _, name := range sortedNames(r.Limits) {
		amount("limits", name, r.Limits[name])
	}
	for _, name := range sortedNames(r.Requests) {
		amount("requests", name, r.Requests[name])
		c.requestFitsLimit(path, r, name)
	}
	if hugePages && !compute {
		c.Forbid(path, "HugePages require cpu or memory")
	}
	c.grantedClaims(path.Child("claims"), r.Claims)
}

func (c *checker) wholePages(path *field.Path, name corev1.ResourceName, amount resource.Quantity) {
	page, err := quantity.Parse(strings.TrimPrefix(string(name), corev1.ResourceHugePagesPrefix))
	if err != nil || page.Sign() <= 0 || page.MilliValue()%1000 != 0 || page.Value() == 0 || amount.Value()%page.Value() != 0 {
		c.Invalid(path, amount.String(), fmt.Sprintf("%s is not positive integer multiple of %s", amount.String(), name))
	}
}

func (c *checker) requestFitsLimit(path *field.Path, r *corev1.ResourceRequirements, name corev1.ResourceName) {
	request := r.Requests[name]
	switch limit, limited := r.Limits[name]; {
	case !limited && !CanOvercommit(name):
		c.Missing(path.Child("limits"), "Limit must be set for non overcommitable resources")
	case !limited:
	case !CanOvercommit(name) && request.Cmp(limit) != 0:
		c.Invalid(path.Child("requests"), request.String(), fmt.Sprintf("must be equal to %s limit of %s", name, limit.String()))
	case request.Cmp(limit) > 0:
		c.Invalid(path.Child("requests"), request.String(), fmt.Sprintf("must be less than or equal to %s limit of %s", name, limit.String()))
	}
}

// podResources checks the resources of the pod as a whole against those of its containers.
func (c *checker) podResources(path *field.Path) {
	own := c.spec.Resources
	if own == nil {
		return
	}
	if own.Claims != nil {
		c.Forbid(path.Child("claims"), "claims cannot be set for Resources at pod-level")
	}
	c.requirements(path, own, c.validatePodResourceName)
	needed := containerRequests(c.spec)
	for _, name := range sortedNames(needed) {
		// Until 1.32, a request that the pod does not make counts as zero, even of a resource that it could not ask for.
		if request, made := own.Requests[name]; (made || !c.request.AtLeast(33)) && request.Cmp(needed[name]) < 0 {
			c.Invalid(path.Child("requests").Key(string(name)), request.String(),
				"must be greater than or equal to aggregate container requests of "+new(needed[name]).String())
		}
	}
	for i := range c.spec.Containers {
		limits := c.spec.Containers[i].Resources.Limits
		for _, name := range sortedNames(limits) {
			if most, set := own.Limits[name]; set && most.Cmp(limits[name]) < 0 {
				c.Invalid(path.Child("containers").Index(i).Key(string(name)).Child("limits"), new(limits[name]).String(),
					"must be less than or equal to pod limits of "+most.String())
			}
		}
	}
}

func (c *checker) resizePolicy(path *field.Path, policies []corev1.ContainerResizePolicy) {
	resources := seen{}
	for i, policy := range policies {
		if resources.again(string(policy.ResourceName)) {
			c.Add(field.Duplicate(path.Index(i), policy.ResourceName))
		}
		c.Add(kinds.RequireOneOf(path, policy.ResourceName, computeResources...)...)
		c.Add(kinds.RequireOneOf(path, policy.RestartPolicy, corev1.NotRequired, corev1.RestartContainer)...)
		if c.spec.RestartPolicy == corev1.RestartPolicyNever && policy.RestartPolicy != corev1.NotRequired {
			c.Invalid(path, policy.RestartPolicy, "must be 'NotRequired' when `restartPolicy` is 'Never'")
		}
	}
}

func (c *checker) resourceClaims(path *field.Path) {
	c.claims = seen{}
	for i, claim := range c.spec.ResourceClaims {
		at := path.Index(i)
		if claim.Name != "" && c.claims.again(claim.Name) {
			c.Add(field.Duplicate(at.Child("name"), claim.Name))
		} else {
			c.RequireValid(at.Child("name"), claim.Name, validation.IsDNS1123Label)
		}
		switch countSet(claim.ResourceClaimName != nil, claim.ResourceClaimTemplateName != nil) {
		case 0:
			c.Invalid(at, claim, "must specify one of: `resourceClaimName`, `resourceClaimTemplateName`")
		case 2:
			c.Invalid(at, claim, "at most one of `resourceClaimName` or `resourceClaimTemplateName` may be specified")
		}
		c.objectName(at.Child("resourceClaimName"), claim.ResourceClaimName)
		c.objectName(at.Child("resourceClaimTemplateName"), claim.ResourceClaimTemplateName)
	}
	c.claimsHint = "must be one of the names in pod.spec.resourceClaims which is empty"
	if names := slices.Sorted(maps.Keys(c.claims)); len(names) > 0 {
		c.claimsHint = "must be one of the names in pod.spec.resourceClaims: " + strings.Join(names[:min(len(names), maxCompared)], ", ")
	}
}

// grantedClaims checks a container's references to the pod's claims. It may name a claim whole or some of its
// requests, but not both.
func (c *checker) grantedClaims(path *field.Path, claims []corev1.ResourceClaim) {
	granted, inPart := seen{}, seen{}
	for i, claim := range claims {
		at := path.Index(i)
		if !c.Require(at, claim.Name) {
			continue
		}
		switch {
		case granted[claim.Name]:
			c.Add(field.Duplicate(at, claim.Name))
		case claim.Request == "":
			if granted[claim.Name] = true; inPart[claim.Name] {
				c.Add(field.Duplicate(at, claim.Name))
			}
		default:
			inPart[claim.Name] = true
			c.Invalid(at.Child("request"), claim.Request, validation.IsDNS1123Label(claim.Request)...)
			if key := claim.Name + "/" + claim.Request; granted.again(key) {
				c.Add(field.Duplicate(at, key))
			}
		}
		if !c.claims[claim.Name] {
			err := field.NotFound(at, claim.Name)
			err.Detail = c.claimsHint
			c.Add(err)
		}
	}
}
