package upgrade

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pinnace-k8s/pinnace/internal/release"
)

// Plan says where a cluster is and where it can go, and tries the next step without making it.
func Plan(ctx context.Context, server *Server, version string, out io.Writer) error {
	status, err := server.status(ctx, "")
	if err != nil {
		return err
	}
	known, current := slices.Sorted(slices.Values(release.Versions())), status.State.Version
	later := known[slices.Index(known, current)+1:]
	fmt.Fprintf(out, "The cluster is at Kubernetes %s.\n", current)
	switch progress := status.State.Progress; {
	case version != "":
	case progress != nil:
		version = progress.To
		fmt.Fprintf(out, "The upgrade from %s to %s is under way.\n", progress.From, progress.To)
	case len(later) == 0:
		fmt.Fprintln(out, "That is the newest that this program knows.")
		return nil
	default:
		version = later[0]
		fmt.Fprintf(out, "It can go on to %s, one at a time.\n", strings.Join(later, ", "))
	}
	if err := Apply(ctx, server, Options{Version: version, DryRun: true, Out: out}); err != nil {
		return err
	}
	fmt.Fprintf(out, "To go ahead: pinnace upgrade apply %s\n", version)
	return nil
}
