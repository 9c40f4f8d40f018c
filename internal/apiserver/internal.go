package apiserver

import (
	"net/http"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// NewInternal returns the API for a caller in the process, whose requests are neither authenticated nor authorized.
// Of the filters, it has only the one that is given.
func NewInternal(config Config, caller user.Info, filter Filter) http.Handler {
	s := &server{Config: config}
	api := s.describe(filter(http.HandlerFunc(s.route)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		api.ServeHTTP(w, r.WithContext(request.WithUser(r.Context(), caller)))
	})
}
