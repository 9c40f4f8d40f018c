package resource

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pinnace-k8s/pinnace/internal/codec"
)

func FuzzOwnProtobuf(f *testing.F) {
	var served []struct{ Protobuf []byte }
	if err := json.Unmarshal(must(os.ReadFile("testdata/served-by-1.32.json")), &served); err != nil {
		f.Fatal(err)
	}
	for _, object := range served {
		f.Add(object.Protobuf)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, kind, _ := codec.OpenEnvelope(data)
		obj := emptyObject(kind.Version, kind.Kind)
		if obj == nil {
			return
		}
		if _, _, err := codec.Decode(data, runtime.ContentTypeProtobuf, obj, false); err != nil {
			return
		}
		rewrite := func(data []byte) []byte {
			obj := emptyObject(kind.Version, kind.Kind)
			succeed(t, obj.Unmarshal(data))
			return must(obj.Marshal())
		}
		if stored := rewrite(must(obj.Marshal())); !bytes.Equal(rewrite(stored), stored) {
			t.Errorf("%q became %q", stored, rewrite(stored))
		}
	})
}
