package main

import (
	"fmt"
	"html"
	"math"
	"os"
	"strings"
)

// writeChart draws how many times better Pinnace did, on a logarithmic scale.
func writeChart(path string, own, real *samples) error {
	const left, perDecade, rowHeight, top = 340, 150, 26, 34
	var bars strings.Builder
	y := top
	for _, f := range real.order {
		ratio, ok := advantage(f, own, real)
		if !ok {
			continue
		}
		width := min(max(math.Log10(ratio), 0), 2.4) * perDecade
		fmt.Fprintf(&bars, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="18" fill="#2f6fb3"/><text x="%.0f" y="%d">%.1f×</text>`+"\n",
			left-8, y+14, html.EscapeString(f.name), left, y, width, left+width+6, y+14, ratio)
		y += rowHeight
	}
	return os.WriteFile(path, fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="770" height="%[1]d" font-family="sans-serif" font-size="13" fill="#222">
<rect width="770" height="%[1]d" fill="#fff"/><text x="%[2]d" y="20" font-weight="bold">Times better than Kubernetes (logarithmic)</text>
%[3]s</svg>
`, y+8, left, &bars), 0o644)
}
