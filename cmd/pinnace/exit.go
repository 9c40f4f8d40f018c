package main

import (
	"errors"
	"fmt"
	"os"
)

// exitError ends the program with a status of its own. Without a cause, all has been said already.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string { return fmt.Sprint("exit status ", e.status) }

func exitWith(err error) {
	exit := exitError{status: 1, cause: err}
	errors.As(err, &exit)
	if exit.cause != nil {
		reportError(exit.cause)
	}
	os.Exit(exit.status)
}
