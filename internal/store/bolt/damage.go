package bolt

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
)

var errDamaged = errors.New("is damaged")

func damaged(path string, cause any) error {
	return fmt.Errorf("the data file %s %w (%v) and was left as it is: put a backup in its place, run `pinnace snapshot restore`, or move it away to start with an empty cluster", path, errDamaged, cause)
}

// guard reports as damage the panics and memory faults with which bbolt meets a broken page.
func guard(path string, use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(path, cause)
		}
	}()
	return use()
}

// checkLayout must pass before bbolt sees a file.
func checkLayout(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	newest, err := checkHeaders(file)
	if err == nil {
		err = checkPages(file, newest)
	}
	if err != nil {
		return damaged(path, err)
	}
	return nil
}
