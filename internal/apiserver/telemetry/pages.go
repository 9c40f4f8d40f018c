package telemetry

import (
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/release"
)

func startPage(w http.ResponseWriter, title string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	fmt.Fprintf(w, "\n%s\nWarning: This endpoint is not meant to be machine parseable, has no formatting compatibility guarantees and is for debugging purposes only.\n\n", title)
}

// Statusz serves the start time and versions of a component that starts now.
func Statusz(component string, served *release.Release) http.Handler {
	started := time.Now()
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		up := int(time.Since(started).Seconds())
		startPage(w, component+" statusz")
		fmt.Fprintf(w, "Started: %s\nUp: %d hr %02d min %02d sec\nGo version: %s\nBinary version: %s\nEmulation version: 1.%d\n",
			started.Format(time.UnixDate), up/3600, up/60%60, up%60, runtime.Version(), served.Info().GitVersion[1:], served.Minor())
	})
}

// Flagz serves a component's flags, of which the caller has hidden the secret ones.
func Flagz(component string, flags map[string]string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		startPage(w, component+" flags")
		for _, name := range slices.Sorted(maps.Keys(flags)) {
			fmt.Fprintf(w, "%s=%s\n", name, flags[name])
		}
	})
}
