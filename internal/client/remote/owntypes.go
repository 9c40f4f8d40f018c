package remote

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
)

// ownTypes has the kinds whose Go types are Pinnace's rather than client-go's. Their lists have no protobuf form.
var ownTypes = sync.OnceValue(func() *runtime.Scheme {
	s := runtime.NewScheme()
	metav1.AddToGroupVersion(s, v1beta1.SchemeGroupVersion)
	addOwnType[v1beta1.DeviceClass](s, "DeviceClass")
	addOwnType[v1beta1.ResourceClaim](s, "ResourceClaim")
	addOwnType[v1beta1.ResourceClaimTemplate](s, "ResourceClaimTemplate")
	addOwnType[v1beta1.ResourceSlice](s, "ResourceSlice")
	return s
})

type objectPointer[T any] interface {
	*T
	runtime.Object
}

func addOwnType[T any, P objectPointer[T]](s *runtime.Scheme, kind string) {
	s.AddKnownTypeWithName(v1beta1.SchemeGroupVersion.WithKind(kind), P(new(T)))
	s.AddKnownTypeWithName(v1beta1.SchemeGroupVersion.WithKind(kind+"List"), &listOf[T, P]{})
}

type listOf[T any, P objectPointer[T]] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []T `json:"items"`
}

func (l *listOf[T, P]) DeepCopyObject() runtime.Object {
	copied := &listOf[T, P]{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		copied.Items = append(copied.Items, *P(&l.Items[i]).DeepCopyObject().(P))
	}
	return copied
}
