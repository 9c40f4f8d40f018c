package monitor

import (
	"encoding/json"
	"errors"
	"os"
)

// ReadRecord reads a JSON file.
func ReadRecord(file string, record any) error {
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(content, record)
}

// WriteRecord replaces a JSON file whole. It does not sync: a power cut also ends the processes that records describe.
func WriteRecord(file string, record any) error {
	content, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if err := os.WriteFile(file+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

// IsMissingRecord reports whether reading a record failed because it was never written, or was lost in a power cut.
func IsMissingRecord(err error) bool {
	return errors.Is(err, os.ErrNotExist) || errors.As(err, new(*json.SyntaxError))
}
