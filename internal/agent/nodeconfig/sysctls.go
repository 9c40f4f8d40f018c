package nodeconfig

import (
	"slices"
	"strings"

	"k8s.io/component-helpers/node/util/sysctl"
)

// AllowsSysctl reports whether allowedUnsafeSysctls covers a name.
func (s *Settings) AllowsSysctl(name string) bool {
	name = sysctl.NormalizeName(name)
	return slices.ContainsFunc(s.AllowedUnsafeSysctls, func(pattern string) bool {
		prefix, wild := strings.CutSuffix(sysctl.NormalizeName(pattern), "*")
		return name == prefix || wild && strings.HasPrefix(name, prefix)
	})
}
