// Package checkpoint keeps a node's records in JSON files that survive a crash.
package checkpoint

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/pinnace-k8s/pinnace/internal/durable"
)

const format = 1

type file[T any] struct {
	Format int `json:"format"`
	Data   T   `json:"data"`
}

// Load returns the zero value if there is no file. ifRemoved tells the user what follows from removing a damaged one.
func Load[T any](path, ifRemoved string) (T, error) {
	var loaded file[T]
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return loaded.Data, nil
	} else if err != nil {
		return loaded.Data, err
	}
	if err := json.Unmarshal(text, &loaded); err != nil && loaded.Format <= format {
		return loaded.Data, fmt.Errorf("%s is damaged: %w; remove it, and %s", path, err, ifRemoved)
	}
	if loaded.Format != format {
		return loaded.Data, fmt.Errorf("%s has format %d, and this Pinnace knows only %d: use the version that wrote it", path, loaded.Format, format)
	}
	return loaded.Data, nil
}

// Save replaces the file.
func Save[T any](path string, data T) error {
	text, err := json.Marshal(file[T]{Format: format, Data: data})
	if err != nil {
		return err
	}
	return durable.WriteFile(path, text)
}
