package bootstraptoken

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
)

// The ConfigMap in kube-public from which anyone can learn the cluster's authorities, and its keys.
const (
	ClusterInfo     = "cluster-info"
	KubeconfigKey   = "kubeconfig"
	SignaturePrefix = "jws-kubeconfig-" // followed by a token's ID
)

// Sign returns a JSON Web Signature without its payload. It shows a token's holder that the server knows the token too.
func (t Token) Sign(kubeconfig string) string {
	encode := base64.RawURLEncoding.EncodeToString
	header := encode(fmt.Appendf(nil, `{"alg":"HS256","kid":%q}`, t.ID))
	mac := hmac.New(sha256.New, []byte(t.Secret))
	mac.Write([]byte(header + "." + encode([]byte(kubeconfig))))
	return header + ".." + encode(mac.Sum(nil))
}

// Signed reports whether the data of cluster-info bears the token's signature.
func (t Token) Signed(data map[string]string) bool {
	return hmac.Equal([]byte(data[SignaturePrefix+t.ID]), []byte(t.Sign(data[KubeconfigKey])))
}
