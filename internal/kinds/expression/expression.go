// Package expression holds what the kinds that contain CEL expressions share.
package expression

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/version"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Base is the CEL environment of a release. New expressions may use only what the release before it has, so that
// the cluster can be rolled back.
func Base(r *release.Release) *environment.EnvSet {
	return environment.MustBaseEnvSet(version.MajorMinor(1, uint(r.Minor()-1)))
}

// PerVersion builds something from Base on first use, once for each Kubernetes version. It must not change after.
func PerVersion[T any](build func(base *environment.EnvSet) T) func(*release.Release) T {
	var built sync.Map
	return func(r *release.Release) T {
		once, _ := built.LoadOrStore(r.Minor(), sync.OnceValue(func() T { return build(Base(r)) }))
		return once.(func() T)()
	}
}

// Mode is the environment to compile in: an expression that is already stored may use every library.
func Mode(stored bool) environment.Type {
	if stored {
		return environment.StoredExpressions
	}
	return environment.NewExpressions
}

// Errors reports a compiler's error, which may be nil, against a field.
func Errors(path *field.Path, source string, err *apiservercel.Error) field.ErrorList {
	switch {
	case err == nil:
		return nil
	case err.Type == apiservercel.ErrorTypeInternal:
		return field.ErrorList{field.InternalError(path, err)}
	}
	return field.ErrorList{field.Invalid(path, source, err.Detail)}
}
