package main

import (
	"archive/tar"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// actAsTar does as much as kubectl cp asks for one file: "cf - FILE" and "-xmf - -C FOLDER".
func actAsTar(args []string) error {
	path := args[len(args)-1]
	if args[0] == "cf" {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		archive := tar.NewWriter(os.Stdout)
		if err := archive.WriteHeader(&tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o644, Size: int64(len(content))}); err != nil {
			return err
		}
		if _, err := archive.Write(content); err != nil {
			return err
		}
		return archive.Close()
	}
	archive := tar.NewReader(os.Stdin)
	header, err := archive.Next()
	if err != nil {
		return err
	}
	content, err := io.ReadAll(archive)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(path, header.Name), content, 0o644)
}
