package telemetry

import (
	"fmt"
	"net/http"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"time"
)

// Profiles serves /debug/pprof/. Importing net/http/pprof would add routes to the default mux of every program that
// imports Pinnace.
func Profiles(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, "/debug/pprof/")
	number := func(parameter string, otherwise int) int {
		if n, err := strconv.Atoi(r.URL.Query().Get(parameter)); err == nil {
			return n
		}
		return otherwise
	}
	switch profile := pprof.Lookup(name); {
	case name == "profile":
		if err := pprof.StartCPUProfile(w); err != nil {
			http.Error(w, "Could not enable CPU profiling: "+err.Error(), http.StatusInternalServerError)
			return
		}
		defer pprof.StopCPUProfile()
		select {
		case <-time.After(time.Duration(number("seconds", 30)) * time.Second):
		case <-r.Context().Done():
		}
	case profile != nil:
		if number("gc", 0) > 0 {
			runtime.GC()
		}
		_ = profile.WriteTo(w, number("debug", 0)) // the client has gone
	case name == "" || name == "/debug/pprof":
		fmt.Fprintln(w, "profile")
		for _, profile := range pprof.Profiles() {
			fmt.Fprintln(w, profile.Name())
		}
	default:
		http.Error(w, "Unknown profile", http.StatusNotFound)
	}
}
