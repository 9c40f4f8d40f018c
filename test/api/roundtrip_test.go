package api

import (
	"encoding/json"
	"math/rand"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	resourcev1beta1 "github.com/pinnace-k8s/pinnace/internal/api/resource/v1beta1"
	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/kinds/builtin"
	"github.com/pinnace-k8s/pinnace/internal/object"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const roundTripSeeds = 25

func TestEveryKindSurvivesEncoding(t *testing.T) {
	t.Parallel()
	encoders := map[string]func(*kinds.Kind, object.Object) ([]byte, error){
		runtime.ContentTypeJSON: func(kind *kinds.Kind, obj object.Object) ([]byte, error) {
			return json.Marshal(object.WithKind(obj, kind.GroupVersionKind()))
		},
		runtime.ContentTypeProtobuf: func(kind *kinds.Kind, obj object.Object) ([]byte, error) {
			return codec.EncodeProtobuf(obj, kind.GroupVersionKind())
		},
	}
	all := builtin.Kinds()
	for _, kind := range all {
		all = append(all, kind.Actions...)
	}
	for _, kind := range all {
		t.Run(kind.GroupVersion.String()+"/"+kind.Name, func(t *testing.T) {
			for seed := range int64(roundTripSeeds) {
				obj := storableObject(kind, releaseFor(t, kind, seed), seed)
				want := object.Copy(obj)
				for mediaType, encode := range encoders {
					data, err := encode(kind, obj)
					if err != nil {
						t.Fatalf("seed %d, %s: %v", seed, mediaType, err)
					}
					back := kind.New()
					stated, complaints, err := codec.Decode(data, mediaType, back, true)
					if err != nil || len(complaints) > 0 || stated != kind.GroupVersionKind() {
						t.Fatalf("seed %d, %s: decoded as %v with %v, %v", seed, mediaType, stated, complaints, err)
					}
					object.ClearKind(back)
					requireSameObject(t, seed, mediaType, want, back)
				}
				requireSameObject(t, seed, "DeepCopyObject", obj, object.Copy(obj))
			}
		})
	}
}

func TestEveryViewLosesNothing(t *testing.T) {
	t.Parallel()
	storedKinds := map[string]*kinds.Kind{}
	for _, kind := range builtin.Kinds() {
		if kind.Storage == nil {
			storedKinds[kind.StoredAs().String()] = kind
		}
	}
	for _, view := range builtin.Kinds() {
		if view.Storage == nil {
			continue
		}
		t.Run(view.GroupVersion.String()+"/"+view.Name, func(t *testing.T) {
			source, there, back := storedKinds[view.StoredAs().String()], view.FromStored, view.ToStored
			if source == nil || view.Until != 0 {
				// The stored form is packed, and no version serves it; or it has fields of later versions.
				source, there, back = view, view.ToStored, view.FromStored
			}
			for seed := range int64(roundTripSeeds) {
				version := releaseFor(t, view, seed)
				obj := storableObject(source, version, seed)
				if source.Default != nil {
					source.Default(version, obj)
				}
				want := object.Copy(obj)
				converted, err := there(obj)
				if err == nil {
					converted, err = back(converted)
				}
				if err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				requireSameObject(t, seed, "the conversions", want, converted)
				requireSameObject(t, seed, "being read", want, obj)
			}
		})
	}
}

func requireSameObject(t *testing.T, seed int64, through string, want, got object.Object) {
	t.Helper()
	if !apiequality.Semantic.DeepEqual(want, got) {
		t.Fatalf("seed %d: changed by %s:\n%s", seed, through, diff.Diff(want, got))
	}
}

// releaseFor goes round the Kubernetes versions that have a kind.
func releaseFor(t *testing.T, kind *kinds.Kind, seed int64) *release.Release {
	versions := release.Versions()
	for i := int(seed); ; i++ {
		r, err := release.New(release.Options{Version: versions[i%len(versions)]})
		if err != nil {
			t.Fatal(err)
		}
		if r.AtLeast(kind.Since) && (kind.Until == 0 || r.Minor() <= kind.Until) {
			return r
		}
	}
}

// storableObject has none of the fields that a version drops from a write.
func storableObject(kind *kinds.Kind, version *release.Release, seed int64) object.Object {
	obj := randomObject(kind, seed)
	version.DropUnknownFields(obj)
	version.DropUnusedFields(obj, nil)
	return obj
}

// randomObject fills every field at random, except where a type allows only some values.
func randomObject(kind *kinds.Kind, seed int64) object.Object {
	obj := kind.New()
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(seed), serializer.CodecFactory{})
	filler.NilChance(0.2).NumElements(1, 2).Funcs(
		func(raw *runtime.RawExtension, c randfill.Continue) { raw.Raw = randomJSON(c) },
		func(value *apiextensionsv1.JSON, c randfill.Continue) { value.Raw = randomJSON(c) },
		func(schema *apiextensionsv1.JSONSchemaProps, c randfill.Continue) {
			child := apiextensionsv1.JSONSchemaProps{Description: c.String(0), Default: &apiextensionsv1.JSON{Raw: randomJSON(c)}}
			*schema = apiextensionsv1.JSONSchemaProps{
				Type: c.String(0), Maximum: new(c.Float64()), Properties: map[string]apiextensionsv1.JSONSchemaProps{c.String(0): child},
				Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &child},
			}
			c.Fill(&schema.XValidations)
		},
		func(value *intstr.IntOrString, c randfill.Continue) {
			if *value = intstr.FromInt32(c.Int31()); c.Bool() {
				*value = intstr.FromString(c.String(0))
			}
		},
		// A pointer to the zero time is null in JSON.
		func(moment *metav1.Time, c randfill.Continue) { *moment = metav1.Unix(1+c.Int63n(1<<32), 0) },
		// resource.k8s.io/v1 cannot tell a device with no "basic" from one with an empty one.
		func(device *resourcev1beta1.Device, c randfill.Continue) {
			*device = resourcev1beta1.Device{Name: c.String(0), Basic: &resourcev1beta1.BasicDevice{}}
			c.FillNoCustom(device.Basic)
		},
		randomMetric, randomMetricStatus,
	).Fill(obj)
	object.ClearKind(obj)
	return obj
}

func randomJSON(c randfill.Continue) []byte {
	data, _ := json.Marshal(map[string]int32{"n": c.Int31()})
	return data
}

// randomMetric has a target whose type agrees with its value, since autoscaling/v1 does not record the type.
func randomMetric(metric *autoscalingv2.MetricSpec, c randfill.Continue) {
	c.FillNoCustom(metric)
	target := func(other autoscalingv2.MetricTargetType) autoscalingv2.MetricTarget {
		amount := resource.NewMilliQuantity(1+c.Int63n(1e6), resource.DecimalSI)
		switch {
		case c.Bool() || other == "":
			return autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: amount}
		case other == autoscalingv2.ValueMetricType:
			return autoscalingv2.MetricTarget{Type: other, Value: amount}
		}
		return autoscalingv2.MetricTarget{Type: other, AverageUtilization: new(c.Int31())}
	}
	if source := metric.Object; source != nil {
		source.Target = target(autoscalingv2.ValueMetricType)
	}
	if source := metric.External; source != nil {
		source.Target = target(autoscalingv2.ValueMetricType)
	}
	if source := metric.Pods; source != nil {
		source.Target = target("")
	}
	if source := metric.Resource; source != nil {
		source.Target = target(autoscalingv2.UtilizationMetricType)
	}
	if source := metric.ContainerResource; source != nil {
		source.Target = target(autoscalingv2.UtilizationMetricType)
	}
}

// randomMetricStatus sets the values that a controller reports for each source.
func randomMetricStatus(status *autoscalingv2.MetricStatus, c randfill.Continue) {
	c.FillNoCustom(status)
	amount := func() *resource.Quantity { return resource.NewMilliQuantity(1+c.Int63n(1e6), resource.DecimalSI) }
	if source := status.Object; source != nil {
		source.Current = autoscalingv2.MetricValueStatus{Value: amount()}
	}
	if source := status.External; source != nil {
		source.Current = autoscalingv2.MetricValueStatus{AverageValue: amount()}
	}
	if source := status.Pods; source != nil {
		source.Current = autoscalingv2.MetricValueStatus{AverageValue: amount()}
	}
	if source := status.Resource; source != nil {
		status.Type, source.Name = autoscalingv2.ResourceMetricSourceType, corev1.ResourceCPU
		source.Current = autoscalingv2.MetricValueStatus{AverageValue: amount(), AverageUtilization: new(c.Int31())}
	}
	if source := status.ContainerResource; source != nil {
		source.Current = autoscalingv2.MetricValueStatus{AverageValue: amount()}
	}
}
