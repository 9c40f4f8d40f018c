// Package manager starts the built-in controllers that --controllers selects.
package manager

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinnace-k8s/pinnace/internal/client"
	"github.com/pinnace-k8s/pinnace/internal/controller"
)

// Scheduler is the scheduler's name in a selection. Start accepts it; the caller asks Enabled and starts it.
const Scheduler = "scheduler"

// Start starts the selected controllers, each with a client that acts as its service account. They work until ctx
// ends. In a selection "foo" turns a controller on, "-foo" turns it off, and "*" turns on all that are not named.
// A nil selection means all.
func Start(ctx context.Context, selection []string, env controller.Env) error {
	if err := Check(selection); err != nil {
		return err
	}
	for _, definition := range controllers {
		if !Enabled(selection, definition.Name) {
			continue
		}
		own := env
		own.Client = env.Client.As(client.ControllerIdentity(definition.ServiceAccount))
		own.Log = env.Log.With("controller", definition.Name)
		if err := definition.Start(ctx, own); apierrors.IsNotFound(err) {
			own.Log.Info("not started, because an API that it needs is turned off", "error", err)
		} else if err != nil {
			return fmt.Errorf("starting %s: %w", definition.Name, err)
		}
	}
	return nil
}

// Enabled reports whether a selection turns on the controller with this full name. Its first mention decides.
func Enabled(selection []string, name string) bool {
	for _, entry := range selection {
		mentioned, off := strings.CutPrefix(entry, "-")
		if mentioned == name || fullName(controllers, mentioned) == name {
			return !off
		}
	}
	return selection == nil || slices.Contains(selection, "*") && !slices.Contains(selection, "-*")
}

// Check returns an error if a selection has an unknown name, or turns on a controller that Pinnace lacks.
func Check(selection []string) error {
	for _, entry := range selection {
		name, off := strings.CutPrefix(entry, "-")
		switch {
		case entry == "" || name == "*" || name == Scheduler || fullName(controllers, name) != "":
		case fullName(lacking, name) == "":
			return fmt.Errorf("--controllers: %q is not a controller; choose from %s", name, strings.Join(Names(), ", "))
		case !off:
			return fmt.Errorf("--controllers: Pinnace does not have Kubernetes' %q; leave it out of the list", name)
		}
	}
	return nil
}

// Names returns the full names that a selection can turn on, sorted.
func Names() []string {
	names := []string{Scheduler}
	for _, definition := range controllers {
		names = append(names, definition.Name)
	}
	slices.Sort(names)
	return names
}

func fullName(among []controller.Definition, name string) string {
	for _, definition := range among {
		if definition.Name == name || slices.Contains(definition.Aliases, name) {
			return definition.Name
		}
	}
	return ""
}
