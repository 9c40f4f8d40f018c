package encryption

import (
	"bytes"
	"context"
	"crypto/aes"
	"encoding/base64"
	"encoding/json"
	"path"

	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/apiserver/pkg/storage/value"
	aestransformer "k8s.io/apiserver/pkg/storage/value/encrypt/aes"
	"k8s.io/apiserver/pkg/storage/value/encrypt/secretbox"

	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/store"
)

// Encrypted data starts with "k8s:enc:PROVIDER:v1:KEY NAME:", as it does in Kubernetes.
const encryptedPrefix = "k8s:enc:"

// key is one way to store data. The zero key is the identity provider.
type key struct {
	prefix      string
	transformer value.Transformer
}

var identityOnly = []key{{}}

// keysOf takes a provider that has been validated.
func keysOf(provider apiserverv1.ProviderConfiguration) ([]key, error) {
	var name string
	var secrets []apiserverv1.Key
	switch {
	case provider.AESGCM != nil:
		name, secrets = "aesgcm", provider.AESGCM.Keys
	case provider.AESCBC != nil:
		name, secrets = "aescbc", provider.AESCBC.Keys
	case provider.Secretbox != nil:
		name, secrets = "secretbox", provider.Secretbox.Keys
	default:
		return identityOnly, nil
	}
	keys := make([]key, len(secrets))
	for i, secret := range secrets {
		transformer, err := newTransformer(name, secret.Secret)
		if err != nil {
			return nil, err
		}
		keys[i] = key{prefix: encryptedPrefix + name + ":v1:" + secret.Name + ":", transformer: transformer}
	}
	return keys, nil
}

func newTransformer(provider, encoded string) (value.Transformer, error) {
	secret, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, err
	}
	if provider == "secretbox" {
		return secretbox.NewSecretboxTransformer([32]byte(secret)), nil
	}
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	if provider == "aescbc" {
		return aestransformer.NewCBCTransformer(block), nil
	}
	return aestransformer.NewGCMTransformer(block)
}

// placeOf ties what AES-GCM encrypts to its object.
func placeOf(record *store.Record) value.Context {
	return value.DefaultContext(path.Join("/", record.Key.Resource.String(), record.Key.Path()))
}

func (k key) encrypt(record *store.Record) ([]byte, error) {
	if k.transformer == nil {
		return record.Data, nil
	}
	data, err := k.transformer.TransformToStorage(context.Background(), record.Data, placeOf(record))
	return append([]byte(k.prefix), data...), err
}

// decrypt reports whether this is the key that the record was written with.
func (k key) decrypt(record *store.Record) ([]byte, bool) {
	if k.transformer == nil {
		return record.Data, !bytes.HasPrefix(record.Data, []byte(encryptedPrefix))
	}
	encrypted, named := bytes.CutPrefix(record.Data, []byte(k.prefix))
	if !named || len(encrypted) <= aes.BlockSize { // the CBC library panics on a lone initialization vector
		return nil, false
	}
	data, _, err := k.transformer.TransformFromStorage(context.Background(), encrypted, placeOf(record))
	// CBC cannot tell a wrong key, but for the noise that comes out.
	return data, err == nil && (codec.IsProtobuf(data) || json.Valid(data))
}
