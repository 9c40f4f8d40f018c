// Package imagegc removes images that no pod uses, and that can be pulled again.
package imagegc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pinnace-k8s/pinnace/internal/agent/nodeconfig"
	"github.com/pinnace-k8s/pinnace/internal/runtime"
	"github.com/pinnace-k8s/pinnace/internal/runtime/disk"
)

// A Collector knows when each image was first seen and last used, since its own start. Calls come one at a time.
type Collector struct {
	Images   runtime.Images
	Settings *nodeconfig.Settings
	// Wanted returns the names and IDs of the images that pods use or are about to.
	Wanted func(ctx context.Context) ([]string, error)
	// Space measures the images' file system. It returns nil if it cannot.
	Space func(ctx context.Context) *disk.Space

	history map[string]sighting // by image ID
}

type sighting struct{ first, used time.Time }

// Active reports whether the settings give Collect anything to do.
func (c *Collector) Active() bool {
	return *c.Settings.ImageGCHighThresholdPercent < 100 || c.Settings.ImageMaximumGCAge.Duration > 0
}

// Collect removes the images that have been unused for the maximum age. If the disk is fuller than the high threshold,
// it goes on, with the longest unused first, until the low one is reached.
func (c *Collector) Collect(ctx context.Context, now time.Time) error {
	unused, err := c.unused(ctx, now)
	if err != nil {
		return err
	}
	maxAge, high := c.Settings.ImageMaximumGCAge.Duration, *c.Settings.ImageGCHighThresholdPercent
	full := high < 100 && c.percentUsed(ctx) >= float64(high)
	for _, image := range unused {
		seen := c.history[image.ID]
		full = full && c.percentUsed(ctx) > float64(*c.Settings.ImageGCLowThresholdPercent)
		if maxAge > 0 && now.Sub(seen.used) > maxAge || full && now.Sub(seen.first) >= c.Settings.ImageMinimumGCAge.Duration {
			err = errors.Join(err, c.remove(ctx, image))
		}
	}
	return err
}

// Purge removes all unused images, however young.
func (c *Collector) Purge(ctx context.Context, now time.Time) error {
	unused, err := c.unused(ctx, now)
	for _, image := range unused {
		err = errors.Join(err, c.remove(ctx, image))
	}
	return err
}

func (c *Collector) percentUsed(ctx context.Context) float64 {
	space := c.Space(ctx)
	if space == nil || space.CapacityBytes == 0 {
		return 0
	}
	return 100 - 100*float64(space.AvailableBytes)/float64(space.CapacityBytes)
}

func (c *Collector) remove(ctx context.Context, image runtime.Image) error {
	if err := c.Images.RemoveImage(ctx, image.ID); err != nil && !errors.Is(err, runtime.ErrNotFound) {
		return fmt.Errorf("remove image %s: %w", image.Ref(), err)
	}
	return nil
}

// unused brings the history up to date, and returns the images that may go, the longest unused first.
func (c *Collector) unused(ctx context.Context, now time.Time) ([]runtime.Image, error) {
	// The list comes first, so that it has no image that was pulled for a pod that Wanted does not know yet.
	images, err := c.Images.ListImages(ctx)
	if err != nil {
		return nil, err
	}
	inUse, err := c.inUse(ctx)
	if err != nil {
		return nil, err
	}
	history := map[string]sighting{}
	for _, image := range images {
		seen, known := c.history[image.ID]
		if !known {
			seen.first = now
		}
		if !known || inUse[image.ID] {
			seen.used = now
		}
		history[image.ID] = seen
	}
	c.history = history
	images = slices.DeleteFunc(slices.Clone(images), func(image runtime.Image) bool { return inUse[image.ID] || !image.Pulled })
	slices.SortStableFunc(images, func(a, b runtime.Image) int { return history[a.ID].used.Compare(history[b.ID].used) })
	return images, nil
}

func (c *Collector) inUse(ctx context.Context) (map[string]bool, error) {
	names, err := c.Wanted(ctx)
	if err != nil {
		return nil, err
	}
	ids := map[string]bool{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		image, err := c.Images.ImageStatus(ctx, name)
		if err == nil {
			ids[image.ID] = true
		} else if !errors.Is(err, runtime.ErrNotFound) && !errors.Is(err, runtime.ErrInvalidImageName) {
			return nil, err
		}
	}
	return ids, nil
}
