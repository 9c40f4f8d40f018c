package image

import (
	"context"
	"io"
)

// An Archived image has been taken out of an archive, for a store other than this package's.
type Archived struct {
	Image
	RawConfig []byte
	// LayerFiles hold the layers as the archive had them, lowest first.
	LayerFiles []string
}

// Extract reads what Load reads, into files in scratch.
func Extract(ctx context.Context, r io.Reader, options LoadOptions, scratch string) ([]Archived, error) {
	found, err := options.gather(ctx, r, scratch)
	images := make([]Archived, len(found))
	for i, in := range found {
		images[i] = Archived{Image: in.Image, RawConfig: in.rawConfig, LayerFiles: in.files}
	}
	return images, err
}
