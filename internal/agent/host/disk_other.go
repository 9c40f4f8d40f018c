//go:build !linux

package host

func diskSpace(string) (size, free int64) { return 0, 0 }
