package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	yamlnodes "go.yaml.in/yaml/v3"

	"github.com/pinnace-k8s/pinnace/internal/codec"
)

// ReadSettings is ReadText for a file that must be one YAML or JSON document. Decoders would drop a second in silence.
func ReadSettings(path string) ([]byte, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	if err := checkOneDocument(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

func checkOneDocument(text []byte) error {
	if json.Valid(text) {
		return nil
	}
	decoder := yamlnodes.NewDecoder(bytes.NewReader(text))
	for first := true; ; first = false {
		var document yamlnodes.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return withAdvice(err, text)
		case !first && document.Content[0].ShortTag() != "!!null":
			return fmt.Errorf("line %d begins a second document: make them one, without the ---", document.Line)
		}
		if err := codec.CheckAliases(&document, len(text)); err != nil {
			return err
		}
	}
}
