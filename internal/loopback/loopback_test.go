package loopback

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestAnEndlessAnswerIsCutOff(t *testing.T) {
	endless := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for chunk := make([]byte, maxAnswerBytes/2+1); ; {
			if _, err := w.Write(chunk); err != nil {
				panic(http.ErrAbortHandler) // as a reverse proxy does
			}
		}
	})
	if _, err := (Transport{endless}).RoundTrip(httptest.NewRequest(http.MethodGet, "/", nil)); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
}
