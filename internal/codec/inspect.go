package codec

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/pinnace-k8s/pinnace/internal/quantity"
)

const (
	// maxDecodedBytes bounds an object's structs. Three bytes of JSON make a container of 400.
	maxDecodedBytes = 32 << 20
	// fewValues cannot come to that much.
	fewValues = 20000
)

var errTooManyItems = fmt.Errorf("its lists have so many items that they would take more than %d MiB: split the object", maxDecodedBytes>>20)

// An inspection goes before a decoder, which would recurse and allocate without limit, and parse any quantity.
type inspection struct{ decodedBytes int }

func (i *inspection) count(s *shape) error {
	if i.decodedBytes += s.size; i.decodedBytes > maxDecodedBytes {
		return errTooManyItems
	}
	return nil
}

func inspectProtobuf(data []byte, example any) error {
	return new(inspection).message(shapeOf(example), data, 1)
}

// message also refuses malformed data, in which a more lenient decoder could find what this has not seen.
func (i *inspection) message(s *shape, data []byte, depth int) error {
	switch {
	case s.isJSON:
		return CheckDepth(data)
	case depth > MaxDepth:
		return errTooDeep
	}
	if err := i.count(s); err != nil {
		return err
	}
	for len(data) > 0 {
		number, encoding, size := protowire.ConsumeField(data)
		if size < 0 || !number.IsValid() {
			return errors.New("the protobuf message is malformed")
		}
		if inner := s.byNumber[number]; encoding == protowire.BytesType && (inner != nil || s.isQuantity) {
			_, _, tagSize := protowire.ConsumeTag(data)
			value, _ := protowire.ConsumeBytes(data[tagSize:])
			if s.isQuantity && quantity.Extreme(value) {
				return extreme(string(value))
			} else if inner != nil {
				if err := i.message(inner, value, depth+1); err != nil {
					return err
				}
			}
		}
		data = data[size:]
	}
	return nil
}

func extreme(text string) error { return fmt.Errorf("%.30q: %w", text, quantity.ErrExtreme) }

// InspectJSON refuses what would cost too much to decode into the example's type. Its depth must have been checked.
func InspectJSON(data []byte, example any) error {
	s := shapeOf(example)
	if s == nil || bytes.Count(data, []byte(",")) < fewValues && !quantity.Extreme(data) {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := new(inspection).value(s, decoder); errors.Is(err, quantity.ErrExtreme) || errors.Is(err, errTooManyItems) {
		return err
	}
	return nil // a syntax error is the real decoder's to report, which it does before it decodes anything
}

func (i *inspection) value(s *shape, decoder *json.Decoder) error {
	if s == nil {
		return decoder.Decode(new(json.RawMessage))
	}
	token, err := decoder.Token()
	if err == nil {
		err = i.count(s)
	}
	if err != nil {
		return err
	}
	if _, nests := token.(json.Delim); !nests {
		if text := fmt.Sprint(token); s.isQuantity && quantity.Extreme([]byte(text)) {
			return extreme(text)
		}
		return nil
	}
	for decoder.More() {
		inner := s
		if token == json.Delim('{') {
			key, err := decoder.Token()
			if err != nil {
				return err
			}
			inner = cmp.Or(s.values, s.byName[fmt.Sprint(key)])
		}
		if err := i.value(inner, decoder); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
