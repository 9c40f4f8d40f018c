package codec

import "strings"

// unescaped are the bytes that encoding/json copies into a string as they are.
var unescaped = func() (table [256]bool) {
	for c := ' '; c <= '~'; c++ {
		table[c] = !strings.ContainsRune(`"\<>&`, c)
	}
	return table
}()

func needsNoEscape[T string | []byte](text T) bool {
	for i := range len(text) {
		if !unescaped[text[i]] {
			return false
		}
	}
	return true
}

// isPlainFieldSet reports whether text is compact, valid JSON that holds nothing but objects, and needs no escape.
func isPlainFieldSet(text []byte) bool {
	depth := 0
	for i := 0; i < len(text) && text[i] == '{'; {
		depth, i = depth+1, i+1
		closed := false
		for ; depth > 0 && i < len(text) && text[i] == '}'; i++ {
			depth, closed = depth-1, true
		}
		if depth == 0 || i == len(text) {
			return depth == 0 && i == len(text)
		}
		if closed {
			if text[i] != ',' {
				return false
			}
			i++
		}
		length := plainNameLength(text[i:])
		if length == 0 {
			return false
		}
		i += length
	}
	return false
}

// plainNameLength measures the quoted name and the colon at the start of text, or gives 0.
func plainNameLength(text []byte) int {
	if len(text) == 0 || text[0] != '"' {
		return 0
	}
	for i := 1; i+1 < len(text); i++ {
		switch c := text[i]; {
		case unescaped[c]:
		case c == '\\' && text[i+1] == '"':
			i++
		case c == '"' && text[i+1] == ':':
			return i + 2
		default:
			return 0
		}
	}
	return 0
}
