package codec

import (
	"bytes"
	"encoding/json"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A client can put any bytes in a field set, and they must not break out of it into another user's list.
func FuzzAppendJSON(f *testing.F) {
	for _, text := range []string{
		`{}`, `{"f:a":{".":{},"k:{\"name\":\"x\"}":{"f:b":{}}},"f:c":{}}`, `{"f:<":{}}`, `{ }`, `{}}`, `{}},"x":{`, `{"a":{},}`, `{"a":{}"b":{}}`,
		`{"a":}`, `{"a\":{}}`, `{"a\\":{}}`, `{,"a":{}}`, `{"a":{}`, `{{}}`, "{\"\u2028\":{}}", "{\"\xff\":{}}", `[1.5,null,true,"\n"]`, ``,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var content any
		_ = json.Unmarshal([]byte(text), &content) // else nil
		for _, value := range []any{content, &metav1.ManagedFieldsEntry{Manager: text, FieldsV1: metav1.NewFieldsV1(text)}} {
			want, wantErr := json.Marshal(value)
			got, err := AppendJSON(nil, value)
			if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
				t.Errorf("got %s, %v; want %s, %v", got, err, want, wantErr)
			}
		}
	})
}
