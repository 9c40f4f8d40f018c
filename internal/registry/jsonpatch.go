package registry

import (
	"errors"
	"fmt"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pinnace-k8s/pinnace/internal/codec"
)

const (
	maxPatchOperations = 10000
	// maxCopyWork bounds the bytes parsed for the copy operations of one patch, each of which can double the document.
	maxCopyWork = 32 << 20
)

func parseJSONPatch(data []byte) (transform, []error, error) {
	// Counted first: empty elements cost nothing, while a million parsed operations would.
	var counted []struct{}
	if _, err := codec.DecodeJSON(data, &counted, false); err != nil {
		return nil, nil, apierrors.NewBadRequest(fmt.Sprintf("error decoding patch: %v", err))
	}
	if len(counted) > maxPatchOperations {
		return nil, nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("The allowed maximum operations in a JSON patch is %d, got %d", maxPatchOperations, len(counted)))
	}
	var shapes []struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		From  string `json:"from"`
		Value any    `json:"value"`
	}
	complaints, err := codec.DecodeJSON(data, &shapes, true)
	if err != nil {
		return nil, nil, apierrors.NewBadRequest(fmt.Sprintf("error decoding patch: %v", err))
	}
	for i, complaint := range complaints {
		complaints[i] = fmt.Errorf("json patch %w", complaint)
	}
	patch, err := jsonpatch.DecodePatch(data)
	if err != nil {
		return nil, nil, apierrors.NewBadRequest(err.Error())
	}
	return func(original []byte) ([]byte, error) { return applyOperations(patch, original) }, complaints, nil
}

// applyOperations measures the document after every copy. The library's own limit is a process-wide variable.
func applyOperations(patch jsonpatch.Patch, document []byte) (_ []byte, err error) {
	start, work, limit := 0, 0, len(document)+codec.MaxBodyBytes
	for i, operation := range patch {
		if operation.Kind() != "copy" && i < len(patch)-1 {
			continue
		}
		if document, err = patch[start : i+1].Apply(document); err != nil {
			return nil, unappliable(err)
		}
		if start, work = i+1, work+len(document); len(document) > limit || work > maxCopyWork {
			return nil, apierrors.NewRequestEntityTooLargeError("the patch copies too much: send the values themselves")
		}
	}
	return document, nil
}

func mergePatch(patch []byte) transform {
	return func(original []byte) ([]byte, error) {
		patched, err := jsonpatch.MergePatch(original, patch)
		if errors.Is(err, jsonpatch.ErrBadJSONPatch) {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		return patched, err
	}
}
