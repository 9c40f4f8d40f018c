package apiserver

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

var healthRoutes = []string{"healthz", "livez", "readyz"}

// Check is one line of the health endpoints.
type Check struct {
	Name      string
	ReadyOnly bool // a failure means "send no requests", and not "restart me"
	Run       func() error
}

func (s *server) serveHealth(w http.ResponseWriter, r *http.Request, route, only string) {
	query := r.URL.Query()
	var report strings.Builder
	found, failed := false, false
	for _, check := range s.Checks {
		if check.ReadyOnly && route == "livez" && only == "" || only != "" && only != check.Name {
			continue
		}
		found = true
		if slices.Contains(query["exclude"], check.Name) {
			fmt.Fprintf(&report, "[+]%s excluded: ok\n", check.Name)
		} else if err := check.Run(); err != nil {
			failed = true
			s.Log.Debug("health check failed", "check", check.Name, "error", err)
			fmt.Fprintf(&report, "[-]%s failed: reason withheld\n", check.Name) // anyone may ask
		} else {
			fmt.Fprintf(&report, "[+]%s ok\n", check.Name)
		}
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	switch {
	case !found:
		http.NotFound(w, r)
	case failed:
		http.Error(w, report.String()+route+" check failed", http.StatusInternalServerError)
	case query.Has("verbose") && only == "":
		fmt.Fprintf(w, "%s%s check passed\n", report.String(), route)
	default:
		_, _ = io.WriteString(w, "ok") // the client has gone
	}
}
