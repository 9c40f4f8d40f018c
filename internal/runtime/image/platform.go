package image

import (
	"fmt"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func runsHere(entry v1.Descriptor) bool {
	return entry.Platform != nil && entry.Platform.OS == "linux" && entry.Platform.Architecture == runtime.GOARCH
}

// choosePlatform picks this machine's image from an index. Of several it takes the lowest variant, which every CPU
// of the architecture can run.
func choosePlatform(entries []v1.Descriptor) (v1.Descriptor, error) {
	var best *v1.Descriptor
	var offered []string
	for i, entry := range entries {
		if runsHere(entry) && (best == nil || entry.Platform.Variant < best.Platform.Variant) {
			best = &entries[i]
		} else if entry.Platform != nil && entry.Platform.OS != "unknown" {
			offered = append(offered, entry.Platform.String())
		}
	}
	if best != nil {
		return *best, nil
	}
	for _, entry := range entries {
		if entry.Platform == nil {
			return entry, nil
		}
	}
	return v1.Descriptor{}, fmt.Errorf("no match for platform in manifest: this machine is linux/%s, and the image is for %s",
		runtime.GOARCH, strings.Join(offered, ", "))
}
