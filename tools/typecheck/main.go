// Typecheck checks that packages, their tests and all that they import are valid Go for other platforms. It reads
// source and generates no code, so it takes a fraction of the time of a build that has nothing cached.
//
//	typecheck linux/arm64,windows/amd64 ./...
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	if len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "usage: typecheck OS/ARCH[,OS/ARCH...] PACKAGE...")
		os.Exit(2)
	}
	status := 0
	for platform := range strings.SplitSeq(os.Args[1], ",") {
		if err := check(platform, os.Args[2:]); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", platform, err)
			status = 1
		}
	}
	os.Exit(status)
}

func check(platform string, patterns []string) error {
	system, architecture, found := strings.Cut(platform, "/")
	if !found {
		return errors.New("a platform is written as OS/ARCH")
	}
	// Without syntax for the dependencies, their types would come from compiling them.
	loaded, err := packages.Load(&packages.Config{
		Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesSizes,
		Env:  append(os.Environ(), "GOOS="+system, "GOARCH="+architecture), Tests: true,
	}, patterns...)
	switch {
	case err != nil:
		return err
	case len(loaded) == 0:
		return errors.New("no package matches")
	case packages.PrintErrors(loaded) > 0:
		return errors.New("does not build")
	}
	return nil
}
