package etcd

import (
	"reflect"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

func FuzzKeyAndValue(f *testing.F) {
	f.Add("apps/deployments/a/b", []byte(encodeValue(&store.Record{Allocations: []string{"ip"}}, []byte("{}"))))
	f.Add("/nodes//a/b", []byte("\x01\xff\xff\xff\xff\xff\xff\xff\xff\x7f"))
	g := layout("/pinnace/").generation(1)
	f.Fuzz(func(t *testing.T, name string, value []byte) {
		if key, err := g.parseKey([]byte(g.objects() + name)); err == nil && g.object(key) != g.objects()+name {
			t.Errorf("the key came back as %q", g.object(key))
		}
		var record, again store.Record
		if decodeValue(value, &record) != nil {
			return
		}
		if err := decodeValue([]byte(encodeValue(&record, record.Data)), &again); err != nil || !reflect.DeepEqual(again, record) {
			t.Errorf("%+v came back as %+v, %v", record, again, err)
		}
	})
}
