package aggregator

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
)

// serveOpenAPIIndex adds the available remote versions to the local index of OpenAPI v3 documents.
func (a *Aggregator) serveOpenAPIIndex(w http.ResponseWriter, r *http.Request, local http.Handler) {
	plain := r.Clone(r.Context())
	plain.Header = http.Header{}
	answer := &bufferedResponse{header: http.Header{}}
	local.ServeHTTP(answer, plain)
	var index struct {
		Paths map[string]map[string]string `json:"paths"`
	}
	if err := json.Unmarshal(answer.Bytes(), &index); err != nil || index.Paths == nil {
		local.ServeHTTP(w, r)
		return
	}
	for _, remote := range a.all() {
		if path := "apis/" + remote.version.String(); !remote.version.Stale {
			index.Paths[path] = map[string]string{"serverRelativeURL": "/openapi/v3/" + path}
		}
	}
	respond.JSON(w, r, http.StatusOK, index)
}

type bufferedResponse struct {
	bytes.Buffer
	header http.Header
}

func (b *bufferedResponse) Header() http.Header { return b.header }
func (*bufferedResponse) WriteHeader(int)       {}
