package kinds

import (
	"fmt"
	"strings"
)

// CellItems is how many items of a long list a table's cell shows.
const CellItems = 3

// Abridge prints the first items of a list that has total of them, and how many more there are.
func Abridge(items []string, total int) string {
	text := strings.Join(items[:min(len(items), CellItems)], ",")
	if total <= CellItems {
		return text
	}
	return fmt.Sprintf("%s + %d more...", text, total-CellItems)
}
