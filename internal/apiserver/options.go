package apiserver

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metascheme "k8s.io/apimachinery/pkg/apis/meta/internalversion/scheme"
	listvalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pinnace-k8s/pinnace/internal/codec"
	"github.com/pinnace-k8s/pinnace/internal/registry"
)

func (c *call) parameters(into runtime.Object) error {
	if c.r.URL.RawQuery == "" {
		return nil
	}
	if err := metascheme.ParameterCodec.DecodeParameters(c.r.URL.Query(), metav1.SchemeGroupVersion, into); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	return nil
}

func invalidOptions(kind string, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return registry.Invalid(schema.GroupKind{Group: metav1.GroupName, Kind: kind}, "", errs)
}

func (c *call) query() (registry.Query, error) {
	var query registry.Query
	if err := c.parameters(&query); err != nil {
		return query, err
	}
	query.Watch = c.verb == "watch" // also by the older path /watch/…
	return query, invalidOptions("ListOptions", listvalidation.ValidateListOptions(&query, c.Release.Enabled("WatchList")))
}

func (c *call) write(dryRun []string, manager, fieldValidation string) registry.Write {
	if manager == "" {
		manager = managerFromAgent(c.r.UserAgent())
	}
	return registry.Write{
		Target: c.target, DryRun: len(dryRun) > 0, Manager: manager, FieldValidation: fieldValidation,
		MayCreate: func() error {
			attributes := attributesOf(c.r)
			attributes.Verb = "create"
			return c.allow(c.r.Context(), attributes)
		},
	}
}

func managerFromAgent(agent string) string {
	product, _, _ := strings.Cut(agent, "/")
	product = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, product)
	return strings.ToValidUTF8(product[:min(len(product), metavalidation.FieldManagerMaxLength)], "")
}

func (c *call) deleteOptions() (metav1.DeleteOptions, error) {
	var options metav1.DeleteOptions
	body, err := c.body()
	if err != nil {
		return options, err
	}
	if len(body) == 0 {
		return options, c.parameters(&options)
	}
	mediaType, err := contentType(c.r, mediaJSON, []string{mediaJSON, mediaYAML, mediaProtobuf})
	if err != nil {
		return options, err
	}
	stated, _, err := codec.Decode(body, mediaType, &options, false)
	if err != nil {
		return options, apierrors.NewBadRequest(fmt.Sprintf("the body must be DeleteOptions: %v", err))
	}
	if stated.Kind != "" && stated.Kind != "DeleteOptions" {
		return options, apierrors.NewBadRequest("the body must be DeleteOptions, and not " + stated.Kind)
	}
	c.auditDeleteOptions(&options)
	return options, nil
}

func (c *call) body() ([]byte, error) {
	if c.r.ContentLength == 0 {
		return nil, nil
	}
	// A client that stalls in mid-body must not hold its request open for ever.
	control := http.NewResponseController(c.w)
	if deadline, ok := c.r.Context().Deadline(); ok {
		_ = control.SetReadDeadline(deadline) // the server lifts it at the body's end
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, codec.MaxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		// Many clients read no answer until they have sent everything.
		_, _ = io.CopyN(io.Discard, c.r.Body, 16*codec.MaxBodyBytes)
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", codec.MaxBodyBytes))
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("cannot read the request's body: %v", err))
	}
	return body, nil
}
