// Package quantity keeps out the amounts that Kubernetes' arithmetic would work on for hours, such as 1e-999999999.
package quantity

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	maxDigits         = 64
	maxExponentDigits = 3
)

// ErrExtreme is the reason to refuse a quantity for which Extreme is true.
var ErrExtreme = fmt.Errorf("a quantity may have at most %d digits in a row, and %d in its exponent", maxDigits, maxExponentDigits)

// Parse is resource.ParseQuantity for text from anyone.
func Parse(text string) (resource.Quantity, error) {
	if Extreme([]byte(text)) {
		return resource.Quantity{}, ErrExtreme
	}
	return resource.ParseQuantity(text)
}

// Extreme reports whether a text, which may be a whole document, has what looks like an extreme quantity.
func Extreme(text []byte) bool {
	for end := 0; end < len(text); end++ {
		start := end
		for end < len(text) && '0' <= text[end] && text[end] <= '9' {
			end++
		}
		if digits := end - start; digits > maxDigits || digits > maxExponentDigits && endsInE(text[:start]) && !continuesWord(text, end) {
			return true
		}
	}
	return false
}

func endsInE(text []byte) bool {
	last := len(text) - 1
	if last >= 0 && (text[last] == '+' || text[last] == '-') {
		last--
	}
	return last >= 0 && (text[last] == 'e' || text[last] == 'E') && !isLetter(text, last-1)
}

// continuesWord spares most names, UIDs and digests.
func continuesWord(text []byte, at int) bool {
	return isLetter(text, at) || at < len(text) && text[at] == '-'
}

func isLetter(text []byte, at int) bool {
	return at >= 0 && at < len(text) && 'a' <= text[at] && text[at] <= 'z'
}
