package etcd

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"errors"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// ErrWrongSecret means that the keys in etcd were sealed with another secret.
var ErrWrongSecret = errors.New("the cluster's keys in etcd are sealed with another secret")

// Keys are the contents of a cluster's key files, by name.
type Keys map[string][]byte

// Keys returns the cluster's keys, or nil if it has none yet.
func (c *Client) Keys(ctx context.Context, secret []byte) (Keys, error) {
	response, err := c.members.get(ctx, ample, c.layout.keys())
	if err != nil || len(response.Kvs) == 0 {
		return nil, err
	}
	sealer, err := newSealer(secret)
	if err != nil {
		return nil, err
	}
	plain, err := sealer.Open(nil, nil, response.Kvs[0].Value, nil)
	if err != nil {
		return nil, ErrWrongSecret
	}
	var keys Keys
	err = json.Unmarshal(plain, &keys)
	return keys, err
}

// OfferKeys makes these the cluster's keys, unless it has some by now.
func (c *Client) OfferKeys(ctx context.Context, secret []byte, keys Keys) error {
	return c.putKeys(ctx, secret, keys, absent(c.layout.keys()))
}

// ReplaceKeys makes these the cluster's keys, for each server from its next start.
func (c *Client) ReplaceKeys(ctx context.Context, secret []byte, keys Keys) error {
	return c.putKeys(ctx, secret, keys)
}

func (c *Client) putKeys(ctx context.Context, secret []byte, keys Keys, conditions ...clientv3.Cmp) error {
	sealer, err := newSealer(secret)
	if err != nil {
		return err
	}
	plain, _ := json.Marshal(keys) // strings and bytes cannot fail
	_, err = c.members.txn(ctx, ample, conditions, []clientv3.Op{
		clientv3.OpPut(c.layout.keys(), string(sealer.Seal(nil, nil, plain, nil))),
	})
	return err
}

func newSealer(secret []byte) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, secret, nil, "pinnace cluster keys", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
