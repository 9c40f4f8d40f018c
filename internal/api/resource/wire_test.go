package resource

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"testing"

	resourcev1beta1 "k8s.io/api/resource/v1beta1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1alpha3"
	"github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/codec"
)

type wireObject interface {
	runtime.Object
	codec.Message
}

func emptyObject(version, kind string) wireObject {
	return map[string]wireObject{
		"v1beta1 DeviceClass": &v1beta1.DeviceClass{}, "v1alpha3 DeviceClass": &v1alpha3.DeviceClass{},
		"v1beta1 ResourceClaim": &v1beta1.ResourceClaim{}, "v1alpha3 ResourceClaim": &v1alpha3.ResourceClaim{},
		"v1beta1 ResourceClaimTemplate": &v1beta1.ResourceClaimTemplate{}, "v1alpha3 ResourceClaimTemplate": &v1alpha3.ResourceClaimTemplate{},
		"v1beta1 ResourceSlice": &v1beta1.ResourceSlice{}, "v1alpha3 ResourceSlice": &v1alpha3.ResourceSlice{},
	}[version+" "+kind]
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBothEncodingsAreThoseOfKubernetes(t *testing.T) {
	var served []struct {
		JSON     map[string]any
		Protobuf []byte
	}
	// The current ObjectMeta leaves out an unset time.
	recorded := bytes.ReplaceAll(must(os.ReadFile("testdata/served-by-1.32.json")), []byte(`"creationTimestamp":null,`), nil)
	succeed(t, json.Unmarshal(recorded, &served))
	if len(served) == 0 {
		t.Fatal("no objects")
	}
	for i, want := range served {
		raw, kind, err := codec.OpenEnvelope(want.Protobuf)
		succeed(t, err)
		obj := emptyObject(kind.Version, kind.Kind)
		succeed(t, obj.Unmarshal(raw))
		if got := must(obj.Marshal()); !bytes.Equal(got, raw) {
			t.Errorf("object %d, %s: protobuf is\n%q, want\n%q", i, kind, got, raw)
		}
		obj.GetObjectKind().SetGroupVersionKind(kind)
		var got map[string]any
		succeed(t, json.Unmarshal(must(json.Marshal(obj)), &got))
		if !reflect.DeepEqual(got, want.JSON) {
			t.Errorf("object %d, %s: JSON is\n%v, want\n%v", i, kind, got, want.JSON)
		}
	}
}

// The recorded objects lack the fields behind alpha gates, and those of later releases.
func TestCurrentClientsCanExchangeClaims(t *testing.T) {
	sent := resourcev1beta1.ResourceClaim{}
	sent.Spec.Devices.Requests = []resourcev1beta1.DeviceRequest{{Name: "a", Count: -1, AdminAccess: new(false)}}
	sent.Status.Allocation = &resourcev1beta1.AllocationResult{Devices: resourcev1beta1.DeviceAllocationResult{
		Results: []resourcev1beta1.DeviceRequestAllocationResult{{Device: "d", AdminAccess: new(true)}},
	}}
	sent.Status.Devices = []resourcev1beta1.AllocatedDeviceStatus{{
		Driver: "r", Pool: "p", Device: "d", Conditions: []metav1.Condition{{Type: "Ready"}}, Data: &runtime.RawExtension{Raw: []byte("{}")},
		NetworkData: &resourcev1beta1.NetworkDeviceData{InterfaceName: "eth1", IPs: []string{"a", "b"}, HardwareAddress: "h"},
	}}
	want := sent.DeepCopy()
	sent.Spec.Devices.Requests[0].Tolerations = []resourcev1beta1.DeviceToleration{{Key: "later"}}

	var own v1beta1.ResourceClaim
	succeed(t, own.Unmarshal(must(sent.Marshal())))
	got := &resourcev1beta1.ResourceClaim{}
	succeed(t, got.Unmarshal(must(own.Marshal())))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDamagedProtobufIsRefused(t *testing.T) {
	for name, data := range map[string]string{
		"cut short":          "\x12\x05\x0a\x01",
		"number for a spec":  "\x10\x01",
		"text for a boolean": "\x12\x02\x2a\x00",
		"fixed-size number":  "\x12\x05\x0d\x00\x00\x00\x00",
		"field zero":         "\x02\x00",
		"bad map entry":      "\x12\x07\x32\x05\x12\x03\x0a\x01\xff",
	} {
		if err := new(v1beta1.ResourceSlice).Unmarshal([]byte(data)); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

func TestCopiesShareNothing(t *testing.T) {
	build := func() *v1beta1.ResourceSlice {
		return &v1beta1.ResourceSlice{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"a": "b"}},
			Spec: v1beta1.ResourceSliceSpec{Devices: []v1beta1.Device{{Name: "gpu", Basic: &v1beta1.BasicDevice{
				Attributes: map[v1beta1.QualifiedName]v1beta1.DeviceAttribute{"numa": {IntValue: new(int64(1))}},
				Capacity:   map[v1beta1.QualifiedName]v1beta1.DeviceCapacity{"memory": {Value: apiresource.MustParse("1Gi")}},
			}}}},
		}
	}
	original := build()
	copied := original.DeepCopy()
	device := &copied.Spec.Devices[0]
	copied.Labels["a"], device.Name, *device.Basic.Attributes["numa"].IntValue = "c", "other", 2
	clear(device.Basic.Capacity)
	if !reflect.DeepEqual(original, build()) {
		t.Errorf("changing a copy changed the original to %v", original)
	}
}
