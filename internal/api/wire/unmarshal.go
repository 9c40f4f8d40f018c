package wire

import (
	"fmt"
	"reflect"

	"google.golang.org/protobuf/encoding/protowire"
)

// Unmarshal decodes data into the struct that obj points to. It skips fields that the struct lacks.
func Unmarshal(data []byte, obj any) error {
	return unmarshalFields(data, reflect.ValueOf(obj).Elem())
}

func unmarshalFields(data []byte, structure reflect.Value) error {
	targets := map[protowire.Number]reflect.Value{}
	for i := range structure.NumField() {
		targets[numberOf(structure.Type().Field(i))] = structure.Field(i)
	}
	return readFields(data, targets)
}

func readFields(data []byte, targets map[protowire.Number]reflect.Value) error {
	for len(data) > 0 {
		number, encoding, size := protowire.ConsumeField(data)
		if size < 0 {
			return protowire.ParseError(size)
		}
		if target, known := targets[number]; known {
			_, _, tagSize := protowire.ConsumeTag(data)
			if err := readValue(data[tagSize:size], encoding, target); err != nil {
				return fmt.Errorf("field %d: %w", number, err)
			}
		}
		data = data[size:]
	}
	return nil
}

// readValue reads one value, whose length readFields has checked.
func readValue(data []byte, encoding protowire.Type, target reflect.Value) error {
	switch kind := target.Kind(); {
	case kind == reflect.Pointer:
		if target.IsNil() {
			target.Set(reflect.New(target.Type().Elem()))
		}
		return readValue(data, encoding, target.Elem())
	case kind == reflect.Slice:
		target.Set(reflect.Append(target, reflect.Zero(target.Type().Elem())))
		return readValue(data, encoding, target.Index(target.Len()-1))
	case encoding == protowire.VarintType:
		value, _ := protowire.ConsumeVarint(data)
		return setVarint(value, target)
	case encoding == protowire.BytesType:
		value, _ := protowire.ConsumeBytes(data)
		return setBytes(value, target)
	}
	return mismatch(target)
}

func setVarint(value uint64, target reflect.Value) error {
	switch target.Kind() {
	case reflect.Bool:
		target.SetBool(protowire.DecodeBool(value))
	case reflect.Int64:
		target.SetInt(int64(value))
	default:
		return mismatch(target)
	}
	return nil
}

func setBytes(value []byte, target reflect.Value) error {
	switch target.Kind() {
	case reflect.String:
		target.SetString(string(value))
		return nil
	case reflect.Map:
		return addEntry(value, target)
	case reflect.Struct:
		if nested, ok := target.Addr().Interface().(message); ok {
			return nested.Unmarshal(value)
		}
		return unmarshalFields(value, target)
	}
	return mismatch(target)
}

func addEntry(entry []byte, target reflect.Value) error {
	key, value := reflect.New(target.Type().Key()).Elem(), reflect.New(target.Type().Elem()).Elem()
	if err := readFields(entry, map[protowire.Number]reflect.Value{entryKey: key, entryValue: value}); err != nil {
		return err
	}
	if target.IsNil() {
		target.Set(reflect.MakeMap(target.Type()))
	}
	target.SetMapIndex(key, value)
	return nil
}

func mismatch(target reflect.Value) error {
	return fmt.Errorf("wrong wire type for %s", target.Type())
}
