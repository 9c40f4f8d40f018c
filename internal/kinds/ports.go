package kinds

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// PortNumber checks that a number can be a port's.
func PortNumber(path *field.Path, port int32) field.ErrorList {
	return Invalid(path, port, validation.IsValidPortNum(int(port)))
}

// PortProtocols checks the protocol and appProtocol fields of the port at path.
func PortProtocols(path *field.Path, protocol corev1.Protocol, application *string) field.ErrorList {
	errs := OneOf(path.Child("protocol"), protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
	if application != nil {
		errs = append(errs, Invalid(path.Child("appProtocol"), *application, validation.IsQualifiedName(*application))...)
	}
	return errs
}
