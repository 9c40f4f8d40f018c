package runtime

import "errors"

// ErrInvalidImageName is wrapped by errors about a name that no image can have.
var ErrInvalidImageName = errors.New("invalid reference format")

// Image describes an image that is present.
type Image struct {
	// ID is the digest of the image's configuration, "sha256:…".
	ID string
	// Tags are in full, as in "docker.io/library/nginx:latest"; Digests as in "docker.io/library/nginx@sha256:…".
	Tags, Digests []string
	SizeBytes     int64
	// User is the image's default user as it was written: "", "1000", "1000:1000" or "nobody".
	User string
	// Pulled says that the image is known to have come from a registry alone, so that it can be had again.
	Pulled bool
}

// Ref identifies the image in a container's status: by a registry digest if it has one.
func (i Image) Ref() string {
	if len(i.Digests) > 0 {
		return i.Digests[0]
	}
	return i.ID
}

// PullOptions may be zero.
type PullOptions struct {
	// Credentials are tried in order. With none the pull is anonymous.
	Credentials []Credential
	// Progress is called often, never concurrently, with the bytes fetched so far and in all.
	Progress func(done, total int64)
}

// A Credential logs in to a registry, as an entry of Docker's config.json does.
type Credential struct {
	Username, Password           string
	IdentityToken, RegistryToken string
}
