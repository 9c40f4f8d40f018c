package protocol

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apiserver/pkg/authentication/request/anonymous"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"

	"github.com/pinnace-k8s/pinnace/internal/apiserver"
	"github.com/pinnace-k8s/pinnace/internal/release"
)

func TestAPanicIsLoggedAndAnsweredWithAStatus(t *testing.T) {
	var log strings.Builder
	handler := apiserver.New(apiserver.Config{
		Release: must(release.New(release.Options{}))(t), Log: slog.New(slog.NewTextHandler(&log, nil)),
		Authenticator: anonymous.NewAuthenticator(nil), Authorizer: authorizerfactory.NewAlwaysAllowAuthorizer(),
		Routes: map[string]http.Handler{"/broken": http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("private detail") })},
	})
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/broken", nil))
	answer{t: t, body: response.Body.Bytes()}.has("code", "500", "reason", "InternalError")
	if strings.Contains(response.Body.String(), "private detail") || !strings.Contains(log.String(), "private detail") {
		t.Errorf("answered %s and logged %s", response.Body, log.String())
	}
}
