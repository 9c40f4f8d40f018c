package openapi

import (
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	openapiv2 "github.com/google/gnostic-models/openapiv2"
	openapiv3 "github.com/google/gnostic-models/openapiv3"
	"github.com/munnerz/goautoneg"
	"google.golang.org/protobuf/proto"

	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

const (
	v2Path = "/openapi/v2"
	v3Path = "/openapi/v3"
)

// NewHandler serves /openapi/v2, /openapi/v3 and the paths under it, for the kinds that are served at the time of
// each request. Nothing is unpacked or built before it is asked for.
func NewHandler(r *release.Release, served func() []*kinds.Kind) http.Handler {
	return &handler{
		release: r,
		served:  served,
		router: sync.OnceValue(func() router {
			_, names := readMergeSchema(r, "")
			return router{release: r, names: names}
		}),
		seed:        sync.OnceValue(func() [sha512.Size]byte { return sha512.Sum512(slices.Concat(embedded(r, "definitions.json.gz")...)) }),
		definitions: sync.OnceValues(func() (definitions, error) { return unpackDefinitions(r) }),
		built:       map[variant]builtDocument{},
	}
}

type handler struct {
	release     *release.Release
	served      func() []*kinds.Kind
	router      func() router
	seed        func() [sha512.Size]byte
	definitions func() (definitions, error)

	mu    sync.Mutex // held while building, which bounds the memory that building takes
	built map[variant]builtDocument
}

// variant is one encoding of one document.
type variant struct {
	path     string // under /openapi/v3; empty for v2
	protobuf bool
}

type builtDocument struct {
	hash    string
	gzipped []byte
}

func (h *handler) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method != http.MethodGet && request.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "OpenAPI documents can only be read", http.StatusMethodNotAllowed)
		return
	}
	outlines := h.router().outlines(h.served())
	path := strings.TrimSuffix(request.URL.Path, "/")
	switch name := strings.TrimPrefix(path, v3Path+"/"); {
	case path == v2Path:
		h.serveDocument(w, request, "", mergeOutlines(outlines))
	case path == v3Path:
		h.serveIndex(w, request, outlines)
	case outlines[name] != nil:
		h.serveDocument(w, request, name, outlines[name])
	default:
		http.NotFound(w, request)
	}
}

func (h *handler) hash(o *outline) string {
	seed := h.seed()
	return o.hash(seed[:])
}

func (h *handler) serveIndex(w http.ResponseWriter, request *http.Request, outlines map[string]*outline) {
	paths := object{}
	for path, o := range outlines {
		paths[path] = object{"serverRelativeURL": v3Path + "/" + path + "?hash=" + h.hash(o)}
	}
	index, _ := json.Marshal(object{"paths": paths}) // strings always encode
	w.Header().Set("Content-Type", jsonType)
	if !notModified(w, request, (&outline{}).hash(index)) {
		_, _ = w.Write(index) // it fails only if the client has gone
	}
	if h.mu.TryLock() { // tidying is not worth waiting for a build
		defer h.mu.Unlock()
		maps.DeleteFunc(h.built, func(v variant, _ builtDocument) bool { return v.path != "" && outlines[v.path] == nil })
	}
}

func (h *handler) serveDocument(w http.ResponseWriter, request *http.Request, path string, o *outline) {
	mediaType := negotiate(request.Header.Get("Accept"), path == "")
	if mediaType == "" {
		http.Error(w, "OpenAPI documents come as JSON or protobuf", http.StatusNotAcceptable)
		return
	}
	hash := h.hash(o)
	if wanted := request.URL.Query().Get("hash"); path != "" && wanted != "" {
		if wanted != hash {
			http.Redirect(w, request, v3Path+"/"+path+"?hash="+hash, http.StatusMovedPermanently)
			return
		}
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	w.Header().Set("Vary", "Accept, Accept-Encoding")
	wanted := variant{path: path, protobuf: mediaType != jsonType}
	tag := hash
	if wanted.protobuf {
		tag += "-protobuf"
	}
	if notModified(w, request, tag) {
		return
	}
	gzipped, err := h.document(wanted, hash, o)
	if err != nil {
		w.Header().Del("Cache-Control")
		w.Header().Del("ETag")
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", mediaType)
	if strings.Contains(request.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(gzipped) // it fails only if the client has gone
	} else if plain, err := gzip.NewReader(bytes.NewReader(gzipped)); err == nil {
		_, _ = io.Copy(w, plain) // it fails only if the client has gone
	}
}

// negotiate picks the media type of the answer, or "" if none is acceptable.
func negotiate(accept string, v2 bool) string {
	protobuf := "com.github.proto-openapi.spec.v3.v1.0+protobuf"
	if v2 {
		protobuf = "com.github.proto-openapi.spec.v2.v1.0+protobuf"
	}
	if accept == "" {
		return jsonType
	}
	for _, clause := range goautoneg.ParseAccept(accept) {
		switch {
		case clause.Type != "application" && clause.Type != "*":
		case clause.SubType == "json" || clause.SubType == "*":
			return jsonType
		// Clients ask with an @, which is not allowed in the answer's media type.
		case strings.Replace(clause.SubType, "@", ".", 1) == protobuf:
			return "application/" + protobuf
		}
	}
	return ""
}

// notModified sets the ETag, and answers the request if the client has that version.
func notModified(w http.ResponseWriter, request *http.Request, tag string) bool {
	quoted := `"` + tag + `"`
	w.Header().Set("ETag", quoted)
	if !strings.Contains(request.Header.Get("If-None-Match"), quoted) {
		return false
	}
	w.WriteHeader(http.StatusNotModified)
	return true
}

// document returns a document compressed, which is how it is kept.
func (h *handler) document(wanted variant, hash string, o *outline) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if built := h.built[wanted]; built.hash == hash {
		return built.gzipped, nil
	}
	builtin, err := h.definitions()
	if err != nil {
		return nil, err
	}
	text, err := render(o, builtin, h.release.Minor(), wanted.path == "")
	if err == nil && wanted.protobuf {
		text, err = toProtobuf(text, wanted.path == "")
	}
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&packed, 3) // the level is valid
	_, err = writer.Write(text)
	if err := errors.Join(err, writer.Close()); err != nil {
		return nil, err
	}
	h.built[wanted] = builtDocument{hash: hash, gzipped: bytes.Clone(packed.Bytes())}
	return h.built[wanted].gzipped, nil
}

func toProtobuf(text []byte, v2 bool) ([]byte, error) {
	var message proto.Message
	var err error
	if v2 {
		message, err = openapiv2.ParseDocument(text)
	} else {
		message, err = openapiv3.ParseDocument(text)
	}
	if err != nil {
		return nil, err
	}
	return proto.Marshal(message)
}
