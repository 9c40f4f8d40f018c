package encryption

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pinnace-k8s/pinnace/internal/store"
)

// Whatever configuration is accepted reads what it writes.
func FuzzEncryption(f *testing.F) {
	const secret, object = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=", `{"kind":"Secret"}`
	for _, provider := range []string{"aesgcm", "aescbc", "secretbox"} {
		f.Add("[{resources: [secrets, '*.apps'], providers: [{"+provider+": {keys: [{name: k, secret: @}]}}, {identity: {}}]}]", []byte("k8s:enc:"+provider+":v1:k:0123456789abcdef"))
	}
	path := filepath.Join(f.TempDir(), "config")
	f.Fuzz(func(t *testing.T, resources string, stored []byte) {
		text := "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources: " + strings.ReplaceAll(resources, "@", secret)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		config, err := ReadConfig(path)
		if err != nil {
			if strings.Contains(err.Error(), secret[:40]) {
				t.Errorf("the error shows the key: %v", err)
			}
			return
		}
		record := &store.Record{Data: stored}
		record.Key.Resource.Resource = "secrets"
		if _, err := config.Decrypt(record); err != nil && !strings.Contains(err.Error(), "cannot be read") {
			t.Errorf("got %v", err)
		}
		record.Data = []byte(object)
		if record.Data, err = config.Encrypt(record); err != nil {
			t.Fatal(err)
		}
		if stale, err := config.Decrypt(record); err != nil || stale || string(record.Data) != object {
			t.Errorf("got %q, %v, %v", record.Data, stale, err)
		}
	})
}
