package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinnace-k8s/pinnace/internal/quantity"
)

var podKind = corev1.SchemeGroupVersion.WithKind("Pod")

// nest puts a value into fields with these numbers, the outermost first, and that into an envelope.
func nest(value string, numbers ...protowire.Number) []byte {
	data := []byte(value)
	for i := len(numbers) - 1; i >= 0; i-- {
		data = protowire.AppendBytes(protowire.AppendTag(nil, numbers[i], protowire.BytesType), data)
	}
	data, _ = Envelope(data, podKind)
	return data
}

func TestExtremeValuesAreRefusedOnlyAsQuantities(t *testing.T) {
	for _, test := range []struct {
		mediaType, data string
		refused         bool
	}{
		{runtime.ContentTypeJSON, `{"spec":{"containers":[{},{"resources":{"limits":{"cpu":"1e-999999999"}}}]}}`, true},
		{runtime.ContentTypeJSON, `{"spec":{"overhead":{"cpu":1e999999999},"overhead":null}}`, true},
		{runtime.ContentTypeYAML, "spec: {volumes: [{emptyDir: {sizeLimit: '" + strings.Repeat("9", 100) + "'}}]}", true},
		{runtime.ContentTypeProtobuf, string(nest("1e-999999999", 2, 32, 2, 1)), true}, // spec.overhead
		{runtime.ContentTypeProtobuf, string(nest("1e-999999999", 1, 1)), false},       // metadata.name
		{runtime.ContentTypeJSON, `{"metadata":{"labels":{"commit":"1e99999"}},"spec":{"overhead":{"cpu":"1e3"}}}`, false},
	} {
		_, _, err := Decode([]byte(test.data), test.mediaType, &corev1.Pod{}, true)
		if errors.Is(err, quantity.ErrExtreme) != test.refused || !test.refused && err != nil {
			t.Errorf("%q: got %v", test.data, err)
		}
	}
}

func TestProtobufHasTheDepthLimitToo(t *testing.T) {
	const not = 28
	schema := func(depth int) []byte {
		numbers := []protowire.Number{2, 7, 4, 1} // spec, versions, schema, openAPIV3Schema
		for range depth {
			numbers = append(numbers, not)
		}
		return nest("", numbers...)
	}
	for data, tooDeep := range map[string]bool{
		string(schema(MaxDepth - 10)): false, string(schema(MaxDepth)): true,
		string(nest(strings.Repeat(`{"f:a":`, MaxDepth+1), 1, 17, 7, 1)): true, // metadata.managedFields.fieldsV1
	} {
		_, _, err := Decode([]byte(data), runtime.ContentTypeProtobuf, &apiextensionsv1.CustomResourceDefinition{}, false)
		if errors.Is(err, errTooDeep) != tooDeep || !tooDeep && err != nil {
			t.Errorf("%d bytes: got %v", len(data), err)
		}
	}
}

func TestShortItemsCannotFillTheMemory(t *testing.T) {
	for count, refused := range map[int]bool{fewValues + 1: false, 100_000: true} {
		for mediaType, data := range map[string][]byte{
			runtime.ContentTypeJSON:     []byte(`{"spec":{"containers":[` + strings.Repeat("null,{},", count/2) + "{}]}}"),
			runtime.ContentTypeProtobuf: nest(strings.Repeat("\x12\x00", count), 2), // spec.containers
		} {
			if _, _, err := Decode(data, mediaType, &corev1.Pod{}, false); errors.Is(err, errTooManyItems) != refused || !refused && err != nil {
				t.Errorf("%d containers in %s: got %v", count, mediaType, err)
			}
		}
	}
}

// Whatever is accepted can be stored, and is then stable.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"metadata":{"name":"a","labels":{"b":"c"}},"spec":{"overhead":{"cpu":"1e-3"},"containers":[{"ports":[{"containerPort":80}]}]}}`), uint8(0))
	f.Add([]byte("metadata: {labels: &l {a: b}, annotations: {<<: *l}}\nspec:\n  overhead: {memory: 1.5Gi}"), uint8(1))
	f.Add(nest("1e30", 2, 32, 2, 1), uint8(2))
	mediaTypes := []string{runtime.ContentTypeJSON, runtime.ContentTypeYAML, runtime.ContentTypeProtobuf}
	f.Fuzz(func(t *testing.T, data []byte, mediaType uint8) {
		var sent corev1.Pod
		if _, _, err := Decode(data, mediaTypes[mediaType%3], &sent, true); err != nil {
			return
		}
		store := func(pod *corev1.Pod) (stored []byte, loaded *corev1.Pod) {
			stored, err := EncodeProtobuf(pod, podKind)
			raw, kind, openErr := OpenEnvelope(stored)
			if loaded = new(corev1.Pod); errors.Join(err, openErr) != nil || kind != podKind || loaded.Unmarshal(raw) != nil {
				t.Fatalf("it cannot be stored and loaded: %v, %v", err, openErr)
			}
			return stored, loaded
		}
		_, loaded := store(&sent)
		second, loaded := store(loaded)
		if third, _ := store(loaded); !bytes.Equal(second, third) {
			t.Errorf("it changes with each write: %q, then %q", second, third)
		}
	})
}

func FuzzDepth(f *testing.F) {
	f.Add(`{"a":["\"[",{"\\":[]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if !json.Valid([]byte(text)) {
			return
		}
		depth, deepest, decoder := 0, 0, json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			depth += map[json.Token]int{json.Delim('['): 1, json.Delim('{'): 1, json.Delim(']'): -1, json.Delim('}'): -1}[token]
			deepest = max(deepest, depth)
		}
		if deepest > MaxDepth {
			return
		}
		atLimit := strings.Repeat("[", MaxDepth-deepest) + text
		if CheckDepth([]byte(atLimit)) != nil || CheckDepth([]byte("["+atLimit)) == nil {
			t.Errorf("its depth of %d was miscounted", deepest)
		}
	})
}
