package codec

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"
)

// Shapes come from tags, and the encoders from generated code. A wrong tag would refuse a good object.
func TestEveryKindFitsItsShape(t *testing.T) {
	checked := 0
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		message, ok := reflect.New(goType).Interface().(Message)
		if !ok {
			continue
		}
		randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(func(*runtime.RawExtension, randfill.Continue) {}).Fill(message)
		data, err := message.Marshal()
		if checked++; err == nil {
			err = inspectProtobuf(data, message)
		}
		if err != nil {
			t.Errorf("%v: %v", kind, err)
		}
	}
	if checked < 200 {
		t.Errorf("only %d kinds were checked", checked)
	}
}
