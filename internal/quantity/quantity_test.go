package quantity

import (
	"errors"
	"strings"
	"testing"
)

func FuzzQuantity(f *testing.F) {
	for _, text := range []string{"100m", "1.5Gi", "1E", "-1e-999", "1e-999999999", "e+99999", "1.E4294967296", "1" + strings.Repeat("0", 2000)} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		amount, err := Parse(text)
		if errors.Is(err, ErrExtreme) && !Extreme([]byte(`{"cpu":"`+text+`"}`)) {
			t.Error("it goes unnoticed within a document")
		}
		if err != nil {
			return
		}
		if exact := amount.AsDec(); exact.Scale() < -1100 || exact.Scale() > 1100 || exact.UnscaledBig().BitLen() > 4000 {
			t.Errorf("it was accepted, with a scale of %d and %d bits", exact.Scale(), exact.UnscaledBig().BitLen())
		}
	})
}
