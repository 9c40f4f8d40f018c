// Ociimage writes Pinnace's own image as an OCI layout, from a layer that holds its files:
//
//	SOURCE_DATE_EPOCH=SECONDS ociimage LAYER.tar.gz ARCH VERSION FOLDER
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const dataFolder = "/var/lib/pinnace"

func main() {
	log.SetFlags(0)
	seconds, err := strconv.ParseInt(os.Getenv("SOURCE_DATE_EPOCH"), 10, 64)
	if err != nil || len(os.Args) != 5 {
		log.Fatal("usage: SOURCE_DATE_EPOCH=SECONDS ociimage LAYER.tar.gz ARCH VERSION FOLDER")
	}
	layer, platform, version, folder := os.Args[1], v1.Platform{OS: "linux", Architecture: os.Args[2]}, os.Args[3], os.Args[4]
	image, err := assemble(layer, platform, version, v1.Time{Time: time.Unix(seconds, 0).UTC()})
	if err == nil {
		err = write(folder, image, platform, strings.ReplaceAll(version, "+", "_")) // A tag cannot have a plus.
	}
	if err != nil {
		log.Fatal(err)
	}
}

func assemble(layerFile string, platform v1.Platform, version string, created v1.Time) (v1.Image, error) {
	layer, err := tarball.LayerFromFile(layerFile, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: created, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"pinnace"},
			// A published port does not reach the container's loopback.
			Cmd:          []string{"up", "--listen", "0.0.0.0:6443"},
			Env:          []string{"PATH=/usr/bin", "PINNACE_DIR=" + dataFolder},
			ExposedPorts: map[string]struct{}{"6443/tcp": {}},
			// Containers' files cannot lie on the overlayfs that the image itself is on.
			Volumes: map[string]struct{}{dataFolder: {}},
			// SIGTERM would leave the pods to be killed with the container.
			StopSignal: "SIGINT",
			Labels: map[string]string{
				"org.opencontainers.image.title":   "Pinnace",
				"org.opencontainers.image.version": version,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(image, mutate.Addendum{Layer: layer, History: v1.History{Created: created, CreatedBy: "make dist"}})
}

func write(folder string, image v1.Image, platform v1.Platform, tag string) error {
	written, err := layout.Write(folder, empty.Index)
	if err != nil {
		return err
	}
	if err := written.AppendImage(image, layout.WithPlatform(platform), layout.WithAnnotations(map[string]string{
		"io.containerd.image.name":          "docker.io/library/pinnace:" + tag,
		"org.opencontainers.image.ref.name": tag,
	})); err != nil {
		return fmt.Errorf("write the image: %w", err)
	}
	manifest, err := image.Manifest()
	if err != nil {
		return err
	}
	// Docker's classic image store reads this file in place of the index.
	forDocker, err := json.Marshal(tarball.Manifest{{
		Config: blobPath(manifest.Config), RepoTags: []string{"pinnace:" + tag}, Layers: []string{blobPath(manifest.Layers[0])},
	}})
	if err != nil {
		return err
	}
	return written.WriteFile("manifest.json", forDocker, 0o644)
}

func blobPath(blob v1.Descriptor) string {
	return path.Join("blobs", blob.Digest.Algorithm, blob.Digest.Hex)
}
