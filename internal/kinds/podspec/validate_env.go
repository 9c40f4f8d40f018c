package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
)

const oneSourceOnly = "may not have more than one field specified at a time"

// The fields that the downward API offers to variables and to files, and those it knows but offers to neither.
var (
	envFields = []string{
		"metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName",
		"status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs",
	}
	fileFields     = []string{"metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid"}
	withheldFields = []string{"spec.restartPolicy", "spec.schedulerName", "status.phase"}
)

// isVariableName is the rule for the names of environment variables, and for their prefixes.
func (c *checker) isVariableName(name string) []string {
	if c.relaxed("RelaxedEnvironmentVariableValidation", func(old *corev1.PodSpec) bool { return namesVariable(old, name) }) {
		return validation.IsRelaxedEnvVarName(name)
	}
	return validation.IsEnvVarName(name)
}

func namesVariable(spec *corev1.PodSpec, name string) bool {
	for container := range Containers(spec) {
		if slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == name }) ||
			slices.ContainsFunc(container.EnvFrom, func(s corev1.EnvFromSource) bool { return s.Prefix == name }) {
			return true
		}
	}
	return false
}

func (c *checker) env(path *field.Path, variables []corev1.EnvVar) {
	for i, variable := range variables {
		c.RequireValid(path.Index(i).Child("name"), variable.Name, c.isVariableName)
		if variable.ValueFrom != nil {
			c.valueFrom(path.Index(i).Child("valueFrom"), variable)
		}
	}
}

func (c *checker) valueFrom(path *field.Path, variable corev1.EnvVar) {
	from := variable.ValueFrom
	if from.FieldRef != nil {
		c.fieldRef(path.Child("fieldRef"), from.FieldRef, envFields)
	}
	if from.ResourceFieldRef != nil {
		c.resourceRef(path.Child("resourceFieldRef"), from.ResourceFieldRef, false)
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		c.keyRef(path.Child("configMapKeyRef"), ref.Name, ref.Key)
	}
	if ref := from.SecretKeyRef; ref != nil {
		c.keyRef(path.Child("secretKeyRef"), ref.Name, ref.Key)
	}
	switch sources := countSet(from.FieldRef != nil, from.ResourceFieldRef != nil, from.ConfigMapKeyRef != nil, from.SecretKeyRef != nil); {
	case sources == 0:
		c.Invalid(path, "", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`")
	case variable.Value != "":
		c.Invalid(path, "", "may not be specified when `value` is not empty")
	case sources > 1:
		c.Invalid(path, "", oneSourceOnly)
	}
}

func countSet(members ...bool) int {
	count := 0
	for _, set := range members {
		if set {
			count++
		}
	}
	return count
}

func (c *checker) keyRef(path *field.Path, name, key string) {
	c.objectName(path.Child("name"), &name)
	c.RequireValid(path.Child("key"), key, validation.IsConfigMapKey)
}

func (c *checker) envFrom(path *field.Path, sources []corev1.EnvFromSource) {
	// Kubernetes checks these names as prefixes, so a trailing dash passes.
	isName := func(name string) []string { return apivalidation.NameIsDNSSubdomain(name, true) }
	for i, source := range sources {
		at := path.Index(i)
		c.EmptyOrValid(at.Child("prefix"), source.Prefix, c.isVariableName)
		if source.ConfigMapRef != nil {
			c.RequireValid(at.Child("configMapRef", "name"), source.ConfigMapRef.Name, isName)
		}
		if source.SecretRef != nil {
			c.RequireValid(at.Child("secretRef", "name"), source.SecretRef.Name, isName)
		}
		switch countSet(source.ConfigMapRef != nil, source.SecretRef != nil) {
		case 0:
			c.Invalid(path, "", "must specify one of: `configMapRef` or `secretRef`")
		case 2:
			c.Invalid(path, "", oneSourceOnly)
		}
	}
}

func (c *checker) fieldRef(path *field.Path, ref *corev1.ObjectFieldSelector, offered []string) {
	at, name := path.Child("fieldPath"), ref.FieldPath
	if !c.Require(at, name) {
		return
	}
	if name == "spec.host" {
		name = "spec.nodeName"
	}
	unknown := func(why string) { c.Invalid(at, ref.FieldPath, "error converting fieldPath: "+why) }
	inner, closed := strings.CutSuffix(name, "']")
	parent, key, opened := strings.Cut(inner, "['")
	switch subscripted := closed && opened && parent != ""; {
	case ref.APIVersion != "v1":
		unknown("unsupported pod version: " + ref.APIVersion)
	case subscripted && parent == "metadata.annotations":
		c.Invalid(path, key, validation.IsQualifiedName(strings.ToLower(key))...)
	case subscripted && parent == "metadata.labels":
		c.qualifiedName(path, key)
	case subscripted:
		unknown("field label does not support subscript: " + name)
	case slices.Contains(envFields, name) || slices.Contains(fileFields, name) || slices.Contains(withheldFields, name):
		c.Add(kinds.OneOf(at, name, offered...)...)
	default:
		unknown("field label not supported: " + name)
	}
}

func (c *checker) resourceRef(path *field.Path, ref *corev1.ResourceFieldSelector, inVolume bool) {
	list, resource, _ := strings.Cut(ref.Resource, ".")
	if list != "limits" && list != "requests" {
		resource = ""
	}
	hugePages := isHugePages(corev1.ResourceName(resource))
	switch {
	case inVolume && ref.ContainerName == "":
		c.Missing(path.Child("containerName"), "")
	case !hugePages:
		c.Add(kinds.RequireOneOf(path.Child("resource"), ref.Resource, "limits.cpu", "limits.ephemeral-storage", "limits.memory",
			"requests.cpu", "requests.ephemeral-storage", "requests.memory")...)
	}
	if ref.Divisor.IsZero() {
		return
	}
	divisors := "1, 1k, 1M, 1G, 1T, 1P, 1E, 1Ki, 1Mi, 1Gi, 1Ti, 1Pi, 1Ei"
	switch {
	case hugePages:
		resource = "hugepages"
	case resource == "cpu":
		divisors = "1m and 1"
	case resource == "ephemeral-storage":
		resource = "local ephemeral storage"
	case resource != "memory":
		return
	}
	if divisor := ref.Divisor; !slices.Contains(strings.Split(strings.ReplaceAll(divisors, " and", ","), ", "), divisor.String()) {
		c.Invalid(path.Child("divisor"), ref.Resource, fmt.Sprintf("only divisor's values %s are supported with the %s resource", divisors, resource))
	}
}
