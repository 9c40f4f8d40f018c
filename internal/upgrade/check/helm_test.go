package check

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"reflect"
	"testing"
)

func FuzzHelmRelease(f *testing.F) {
	f.Add([]byte(`{"name":"a","version":2,"manifest":"kind: Pod","hooks":[{"manifest":"x"}]}`))
	encode := base64.StdEncoding.EncodeToString
	f.Fuzz(func(t *testing.T, text []byte) {
		plain, err := decodeHelmRelease(encode(text), false)
		if !bytes.HasPrefix(text, []byte("{")) {
			return
		}
		var packed bytes.Buffer
		packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
		_, _ = packer.Write(text)
		packer.Close()
		if inSecret, packedErr := decodeHelmRelease(encode([]byte(encode(packed.Bytes()))), true); (err == nil) != (packedErr == nil) || !reflect.DeepEqual(plain, inSecret) {
			t.Errorf("plain it is %v, %v; packed it is %v, %v", plain, err, inSecret, packedErr)
		}
	})
}
