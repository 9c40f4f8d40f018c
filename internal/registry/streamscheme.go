package registry

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
)

// streamScheme shows admission the options of a connection, which are no kind and have one version.
func streamScheme(options runtime.Object) admission.ObjectInterfaces {
	known := runtime.NewScheme()
	known.AddKnownTypeWithName(options.GetObjectKind().GroupVersionKind(), options)
	return &admission.RuntimeObjectInterfaces{
		ObjectCreater: known, ObjectTyper: known, ObjectDefaulter: known, ObjectConvertor: sameType{known},
		EquivalentResourceMapper: runtime.NewEquivalentResourceRegistry(),
	}
}

// sameType copies what a webhook has patched back into the request.
type sameType struct{ runtime.ObjectConvertor }

func (sameType) Convert(in, out, _ any) error {
	if reflect.TypeOf(in) != reflect.TypeOf(out) {
		return fmt.Errorf("cannot convert %T to %T", in, out)
	}
	reflect.ValueOf(out).Elem().Set(reflect.ValueOf(in).Elem())
	return nil
}
