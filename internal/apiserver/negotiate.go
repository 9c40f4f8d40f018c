package apiserver

import (
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/munnerz/goautoneg"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/apiserver/respond"
	"github.com/pinnace-k8s/pinnace/internal/kinds"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

const (
	mediaJSON     = runtime.ContentTypeJSON
	mediaYAML     = runtime.ContentTypeYAML
	mediaProtobuf = runtime.ContentTypeProtobuf

	asTable        = "Table"
	asMetadata     = "PartialObjectMetadata"
	asMetadataList = "PartialObjectMetadataList"
)

// format is how a client wants its answer.
type format struct {
	mediaType string
	as        schema.GroupVersionKind // empty for the object itself
	pretty    bool
	include   metav1.IncludeObjectPolicy // what the rows of a table carry
}

func mediaTypesOf(kind *kinds.Kind) []string {
	if kind.Custom != nil {
		return []string{mediaJSON, mediaYAML}
	}
	return []string{mediaJSON, mediaYAML, mediaProtobuf}
}

func negotiate(r *http.Request, t registry.Target, verb string) (format, error) {
	accept := r.Header.Get("Accept")
	if accept == "" {
		accept = mediaJSON
	}
	for _, clause := range goautoneg.ParseAccept(accept) {
		f, ok := formatFor(clause, t.BodyKind())
		if !ok || verb == "watch" && f.mediaType == mediaYAML {
			continue
		}
		f.pretty = verb != "watch" && (clause.Params["pretty"] == "1" || respond.WantsPretty(r))
		return f, f.complete(r, verb)
	}
	return format{}, failure(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable,
		"only the following media types are accepted: "+strings.Join(mediaTypesOf(t.BodyKind()), ", "))
}

func formatFor(clause goautoneg.Accept, kind *kinds.Kind) (format, bool) {
	f := format{
		mediaType: clause.Type + "/" + clause.SubType,
		as:        schema.GroupVersionKind{Group: clause.Params["g"], Version: clause.Params["v"], Kind: clause.Params["as"]},
	}
	if f.mediaType == "*/*" || f.mediaType == "application/*" {
		f.mediaType = mediaJSON
	}
	if f.as.Empty() {
		return f, slices.Contains(mediaTypesOf(kind), f.mediaType)
	}
	if f.as.Group != metav1.GroupName || f.as.Version != "v1" && f.as.Version != "v1beta1" {
		return f, false
	}
	textual := f.mediaType == mediaJSON || f.mediaType == mediaYAML
	switch f.as.Kind {
	case asTable:
		return f, textual && (!kind.Transient || slices.Contains(kind.Verbs, "get"))
	case asMetadata, asMetadataList:
		return f, textual || f.mediaType == mediaProtobuf
	}
	return f, false
}

func (f *format) complete(r *http.Request, verb string) error {
	switch isList := verb == "list" || verb == "deletecollection"; {
	case f.as.Kind == asMetadata && isList:
		return failure(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable, "you requested PartialObjectMetadata, but the requested object is a list")
	case f.as.Kind == asMetadataList && !isList:
		return failure(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable, "you requested PartialObjectMetadataList, but the requested object is not a list")
	case f.as.Kind == asTable:
		f.include = metav1.IncludeObjectPolicy(r.URL.Query().Get("includeObject"))
		if !slices.Contains([]metav1.IncludeObjectPolicy{"", metav1.IncludeNone, metav1.IncludeMetadata, metav1.IncludeObject}, f.include) {
			return apierrors.NewBadRequest(fmt.Sprintf("Unable to convert to Table as requested: includeObject: Invalid value: %q: must be 'Metadata', 'Object', 'None', or empty", f.include))
		}
	}
	return nil
}

// contentType returns the media type of a request's body, if it is among the accepted ones.
func contentType[S ~string](r *http.Request, fallback S, accepted []S) (S, error) {
	mediaType := fallback
	if header := r.Header.Get("Content-Type"); header != "" {
		parsed, _, _ := mime.ParseMediaType(header)
		mediaType = S(parsed)
	}
	if slices.Contains(accepted, mediaType) {
		return mediaType, nil
	}
	names := make([]string, len(accepted))
	for i, name := range accepted {
		names[i] = string(name)
	}
	return "", failure(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
		"the body of the request was in an unknown format - accepted media types include: "+strings.Join(names, ", "))
}

func failure(code int32, reason metav1.StatusReason, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message}}
}
