package serviceaccount

import (
	"encoding/json"
	"net/http"
	"strings"

	jose "gopkg.in/go-jose/go-jose.v2"
)

const keysPath = "/openid/v1/jwks"

// Routes let other systems verify tokens. There are none unless the issuer is an https URL, as OpenID demands.
func (t *Tokens) Routes() map[string]http.Handler {
	if !strings.HasPrefix(t.Issuers[0], "https://") {
		return nil
	}
	return map[string]http.Handler{
		"/.well-known/openid-configuration": document("application/json", func(r *http.Request) any {
			return map[string]any{
				"issuer": t.Issuers[0], "jwks_uri": "https://" + r.Host + keysPath, "response_types_supported": []string{"id_token"},
				"subject_types_supported": []string{"public"}, "id_token_signing_alg_values_supported": []jose.SignatureAlgorithm{jose.ES256},
			}
		}),
		keysPath: document("application/jwk-set+json", func(*http.Request) any {
			return jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: t.key.Public(), KeyID: t.keyID, Algorithm: string(jose.ES256), Use: "sig"}}}
		}),
	}
}

func document(mediaType string, content func(*http.Request) any) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", mediaType)
		w.Header().Set("Cache-Control", "public, max-age=3600")
		_ = json.NewEncoder(w).Encode(content(r)) // it fails only if the client has gone
	})
}
