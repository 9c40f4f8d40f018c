// Package respond writes the answers that every part of the server shares: errors and plain JSON documents.
package respond

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pinnace-k8s/pinnace/internal/audit"
)

// Status describes any error as the API reports it.
func Status(err error) *metav1.Status {
	status := metav1.Status{Code: http.StatusInternalServerError, Message: err.Error()}
	var known apierrors.APIStatus
	if errors.As(err, &known) {
		status = known.Status()
	} else if errors.Is(err, context.DeadlineExceeded) {
		status = apierrors.NewTimeoutError("request did not complete within the allotted timeout", 0).Status()
	}
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	if status.Status == "" {
		status.Status = metav1.StatusFailure
	}
	if status.Code == 0 {
		status.Code = http.StatusInternalServerError
	}
	return &status
}

// RetryAfter sets the header by which a status asks the client to wait.
func RetryAfter(w http.ResponseWriter, status *metav1.Status) {
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
}

// Error answers with a Status in JSON.
func Error(w http.ResponseWriter, r *http.Request, err error) {
	status := Status(err)
	audit.From(r.Context()).AnsweredStatus(status)
	RetryAfter(w, status)
	JSON(w, r, int(status.Code), status)
}

// JSON answers with a document.
func JSON(w http.ResponseWriter, r *http.Request, code int, document any) {
	data, err := json.Marshal(document)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	if WantsPretty(r) {
		data = Indent(data)
	} else {
		data = append(data, '\n')
	}
	if w.Header().Get("Content-Type") == "" {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	}
	w.WriteHeader(code)
	_, _ = w.Write(data) // the client has gone
}

// WantsPretty reports whether a person is likely to read the answer.
func WantsPretty(r *http.Request) bool {
	if strings.Contains(r.URL.RawQuery, "pretty=") {
		pretty, _ := strconv.ParseBool(r.URL.Query().Get("pretty"))
		return pretty
	}
	agent := r.UserAgent()
	return strings.HasPrefix(agent, "curl") || strings.HasPrefix(agent, "Wget") || strings.HasPrefix(agent, "Mozilla")
}

// Indent lays valid JSON out for reading.
func Indent(data []byte) []byte {
	var indented bytes.Buffer
	if err := json.Indent(&indented, bytes.TrimSpace(data), "", "  "); err != nil {
		return data
	}
	return indented.Bytes()
}

// NoSuchRoute is the error for a path that names nothing.
func NoSuchRoute() error {
	return apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)
}

// NoSuchMethod is the error for a method that a path does not serve.
func NoSuchMethod() error {
	return apierrors.NewGenericServerResponse(http.StatusMethodNotAllowed, "", schema.GroupResource{}, "", "", 0, false)
}
