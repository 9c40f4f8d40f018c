package podspec

import "k8s.io/apimachinery/pkg/util/validation/field"

// WarnNodeLabel points out a deprecated node label that the field at path selects by.
func WarnNodeLabel(path *field.Path, key string) []string {
	if advice := NodeLabelAdvice(key); advice != "" {
		return []string{path.String() + ": " + key + " is " + advice}
	}
	return nil
}
