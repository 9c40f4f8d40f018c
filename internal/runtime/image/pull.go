package image

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	registryname "github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"golang.org/x/sync/errgroup"

	"github.com/pinnace-k8s/pinnace/internal/runtime"
)

const (
	parallelDownloads = 3
	stallTimeout      = 2 * time.Minute
)

// Pull fetches an image, less the layers that the store has.
func (s *Store) Pull(ctx context.Context, text string, options runtime.PullOptions) (Image, error) {
	name, err := ParseName(text)
	if err != nil {
		return Image{}, err
	}
	watch := func(_ string, r io.Reader) io.Reader { return &meter{ctx: ctx, r: r} }
	images, err := s.importImages(watch, func(scratch string) ([]*incoming, error) {
		var failures error
		for _, from := range s.Registries.sources(name.Registry) {
			in, err := (&pull{store: s, name: name, from: from, options: options, scratch: scratch}).run(ctx)
			if err == nil || ctx.Err() != nil {
				return []*incoming{in}, err
			}
			failures = errors.Join(failures, err)
		}
		return nil, failures
	})
	if err != nil {
		return Image{}, fmt.Errorf("failed to pull and unpack image %q: %w", name, err)
	}
	return images[0], nil
}

// A pull asks one source for an image.
type pull struct {
	store    *Store
	name     Name
	from     source
	options  runtime.PullOptions
	scratch  string
	watchdog *time.Timer

	mu          sync.Mutex
	done, total int64
}

// run gives up on a source that stalls, and says what can be done about a failure.
func (p *pull) run(ctx context.Context) (*incoming, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p.watchdog = time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("the registry sent nothing for %v", stallTimeout)) })
	defer p.watchdog.Stop()
	in, err := p.fetch(ctx)
	if err == nil {
		return in, nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		err = fmt.Errorf("%w; give its CA as configs.%s.tls.ca_file in --registry-config", err, p.from.host)
	}
	if p.from.host != p.name.Registry {
		err = fmt.Errorf("mirror %s: %w", p.from.host, err)
	}
	return nil, err
}

// credentials keeps a pod's logins from all but the registry that they are for.
func (p *pull) credentials() (all []runtime.Credential) {
	if p.from.host == p.name.Registry {
		all = slices.Clone(p.options.Credentials)
	}
	if login := p.store.Registries.logins[p.from.host]; login != nil {
		all = append(all, *login)
	}
	return all
}

func (p *pull) fetch(ctx context.Context) (*incoming, error) {
	transport, closeIdle := p.store.Registries.transport(p.from, p.name.Registry)
	defer closeIdle()
	descriptor, err := p.resolve(ctx, transport)
	if err != nil {
		return nil, err
	}
	image, err := platformImage(descriptor)
	if err != nil {
		return nil, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	if manifest.Config.Size > maxDocumentBytes {
		return nil, errors.New("the image's configuration is too large")
	}
	rawConfig, err := image.RawConfigFile()
	if err != nil {
		return nil, err
	}
	in, err := newIncoming(rawConfig, len(manifest.Layers))
	if err != nil {
		return nil, err
	}
	in.Pulled = true
	in.addName(p.name)
	in.addName(p.name.at(descriptor.Digest.String()))
	return in, p.downloadLayers(ctx, image, manifest.Layers, in)
}

// resolve tries each credential until the registry gives the manifest.
func (p *pull) resolve(ctx context.Context, transport http.RoundTripper) (*remote.Descriptor, error) {
	var nameOptions []registryname.Option
	if p.from.plainHTTP || isLoopback((&url.URL{Host: p.from.host}).Hostname()) {
		nameOptions = append(nameOptions, registryname.Insecure)
	}
	reference, err := registryname.ParseReference(p.from.nameAt(p.name).String(), nameOptions...)
	if err != nil {
		return nil, err
	}
	var logins []authn.Authenticator
	for _, c := range p.credentials() {
		logins = append(logins, authn.FromConfig(authn.AuthConfig{
			Username: c.Username, Password: c.Password, IdentityToken: c.IdentityToken, RegistryToken: c.RegistryToken,
		}))
	}
	if len(logins) == 0 {
		logins = append(logins, authn.Anonymous)
	}
	var failures error
	for _, login := range logins {
		descriptor, err := remote.Get(reference, remote.WithContext(ctx), remote.WithAuth(login),
			remote.WithTransport(transport), remote.WithUserAgent("pinnace"))
		if err == nil {
			return descriptor, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

func platformImage(descriptor *remote.Descriptor) (v1.Image, error) {
	if !descriptor.MediaType.IsIndex() {
		return descriptor.Image()
	}
	index, err := descriptor.ImageIndex()
	if err != nil {
		return nil, err
	}
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	entry, err := choosePlatform(manifest.Manifests)
	if err != nil {
		return nil, err
	}
	return index.Image(entry.Digest)
}

func (p *pull) downloadLayers(ctx context.Context, image v1.Image, layers []v1.Descriptor, in *incoming) error {
	var missing []int
	for i, layer := range layers {
		in.SizeBytes += layer.Size
		if !p.store.hasLayer(in.Layers[i]) {
			missing = append(missing, i)
			p.total += layer.Size
		}
	}
	downloads, ctx := errgroup.WithContext(ctx)
	downloads.SetLimit(parallelDownloads)
	for _, i := range missing {
		downloads.Go(func() (err error) {
			if in.files[i], err = p.download(ctx, image, layers[i].Digest); err != nil {
				return fmt.Errorf("download layer %s: %w", layers[i].Digest, err)
			}
			return nil
		})
	}
	return downloads.Wait()
}

func (p *pull) download(ctx context.Context, image v1.Image, digest v1.Hash) (string, error) {
	layer, err := image.LayerByDigest(digest)
	if err != nil {
		return "", err
	}
	blob, err := layer.Compressed() // It checks size and digest as it is read.
	if err != nil {
		return "", err
	}
	defer blob.Close()
	return spool(p.scratch, &meter{ctx: ctx, r: blob, count: p.count})
}

func (p *pull) count(n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchdog.Reset(stallTimeout)
	p.done += n
	if p.options.Progress != nil {
		p.options.Progress(p.done, p.total)
	}
}
