package cri

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	contentv1 "github.com/containerd/containerd/api/services/content/v1"
	imagesv1 "github.com/containerd/containerd/api/services/images/v1"
	leasesv1 "github.com/containerd/containerd/api/services/leases/v1"
	containerdtypes "github.com/containerd/containerd/api/types"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/pinnace-k8s/pinnace/internal/runtime/image"
)

const (
	chunkBytes = 1 << 20
	// leaseTime is how long containerd keeps the blobs of a load that was killed.
	leaseTime = 24 * time.Hour
	// referenceLabel begins the labels by which a blob keeps others from being collected.
	referenceLabel = "containerd.io/gc.ref.content."
)

// Load adds the images of an archive, which CRI has no call for. It spools the archive in a folder below dir.
// containerd unpacks an image for its first container.
func (c *Client) Load(ctx context.Context, r io.Reader, options image.LoadOptions, dir string) ([]image.Image, error) {
	scratch, err := os.MkdirTemp(dir, "import")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	found, err := image.Extract(ctx, r, options, scratch)
	if err != nil {
		return nil, err
	}
	ctx, release, err := c.lease(native(ctx))
	if err != nil {
		return nil, err
	}
	defer release()
	manifests := make([]v1.Descriptor, len(found))
	for i := range found {
		if manifests[i], err = c.storeImage(ctx, found[i]); err != nil {
			return nil, fmt.Errorf("hand image %s to containerd: %w", found[i].ShortID(), err)
		}
	}
	var loaded []image.Image
	for i, one := range found {
		for _, name := range slices.Concat([]string{one.ID}, one.Tags, one.Digests) {
			if err := c.name(ctx, name, manifests[i], one.ID); err != nil {
				return nil, err
			}
		}
		loaded = append(loaded, one.Image)
	}
	return loaded, nil
}

// lease returns a context under which new blobs are safe from containerd's collector until release is called.
func (c *Client) lease(ctx context.Context) (leased context.Context, release func(), err error) {
	leases, id := leasesv1.NewLeasesClient(c.conn), "pinnace-"+rand.Text()
	expiry := map[string]string{"containerd.io/gc.expire": time.Now().Add(leaseTime).Format(time.RFC3339)}
	_, err = leases.Create(ctx, &leasesv1.CreateRequest{ID: id, Labels: expiry})
	if status.Code(err) == codes.Unimplemented {
		err = fmt.Errorf("%s is not containerd: load the image with its own tools", c.version.RuntimeName)
	}
	return metadata.AppendToOutgoingContext(ctx, "containerd-lease", id), func() {
		_, _ = leases.Delete(context.WithoutCancel(ctx), &leasesv1.DeleteRequest{ID: id}) // Otherwise it expires.
	}, err
}

// storeImage returns the descriptor of a new manifest, since an archive from Docker may have none.
func (c *Client) storeImage(ctx context.Context, archived image.Archived) (v1.Descriptor, error) {
	config, err := c.storeBlob(ctx, types.OCIConfigJSON, bytes.NewReader(archived.RawConfig), nil)
	if err != nil {
		return config, err
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: config}
	references := map[string]string{referenceLabel + "config": config.Digest.String()}
	for i, file := range archived.LayerFiles {
		layer, err := c.storeLayer(ctx, file)
		if err != nil {
			return layer, err
		}
		manifest.Layers = append(manifest.Layers, layer)
		references[fmt.Sprint(referenceLabel, "l.", i)] = layer.Digest.String()
	}
	encoded, err := json.Marshal(manifest)
	if err != nil {
		return v1.Descriptor{}, err
	}
	return c.storeBlob(ctx, manifest.MediaType, bytes.NewReader(encoded), references)
}

func (c *Client) storeLayer(ctx context.Context, path string) (v1.Descriptor, error) {
	file, err := os.Open(path)
	if err != nil {
		return v1.Descriptor{}, err
	}
	defer file.Close()
	// Under Docker's types containerd finds out the compression from the content.
	return c.storeBlob(ctx, types.DockerUncompressedLayer, file, nil)
}

func (c *Client) storeBlob(ctx context.Context, kind types.MediaType, content io.ReadSeeker, labels map[string]string) (blob v1.Descriptor, err error) {
	blob.MediaType = kind
	if blob.Digest, blob.Size, err = v1.SHA256(content); err != nil {
		return blob, err
	}
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return blob, err
	}
	if err := c.upload(ctx, blob, content, labels); status.Code(err) != codes.AlreadyExists {
		return blob, err
	}
	return blob, nil
}

func (c *Client) upload(ctx context.Context, blob v1.Descriptor, content io.Reader, labels map[string]string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := contentv1.NewContentClient(c.conn).Write(ctx)
	if err != nil {
		return err
	}
	ref, chunk := "pinnace-"+rand.Text(), make([]byte, chunkBytes)
	for offset := int64(0); ; offset += chunkBytes {
		request := &contentv1.WriteContentRequest{
			Action: contentv1.WriteAction_WRITE, Ref: ref, Total: blob.Size, Expected: blob.Digest.String(),
			Offset: offset, Data: chunk[:min(chunkBytes, blob.Size-offset)],
		}
		if _, err := io.ReadFull(content, request.Data); err != nil {
			return err
		}
		last := offset+chunkBytes >= blob.Size
		if last {
			request.Action, request.Labels = contentv1.WriteAction_COMMIT, labels
		}
		if err := stream.Send(request); err != nil && !errors.Is(err, io.EOF) { // After EOF the answer has the cause.
			return err
		}
		if _, err := stream.Recv(); err != nil || last {
			return err
		}
	}
}

// name points a name at a manifest, and waits until pods can use it.
func (c *Client) name(ctx context.Context, name string, manifest v1.Descriptor, id string) error {
	records := imagesv1.NewImagesClient(c.conn)
	record := &imagesv1.Image{Name: name, Target: &containerdtypes.Descriptor{
		MediaType: string(manifest.MediaType), Digest: manifest.Digest.String(), Size: manifest.Size,
	}}
	_, err := records.Create(ctx, &imagesv1.CreateImageRequest{Image: record})
	if status.Code(err) == codes.AlreadyExists {
		_, err = records.Update(ctx, &imagesv1.UpdateImageRequest{Image: record})
	}
	if err != nil {
		return fmt.Errorf("name the image %s: %w", name, err)
	}
	return c.awaitImage(ctx, name, id)
}
