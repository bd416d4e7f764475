package main

import (
	"cmp"
	"fmt"
	"html"
	"os"
	"slices"
	"strings"
)

// writeChart draws a group of bars for each comparison, each group to its own scale.
func writeChart(path string, comparisons []comparison) error {
	const (
		margin, line        = 20, 20
		column, label, bars = 440, 165, 190
	)
	var body strings.Builder
	var bottoms [2]int
	for _, c := range comparisons {
		side := 0
		if bottoms[1] < bottoms[0] {
			side = 1
		}
		x, y := margin+side*column, 3*margin+bottoms[side]
		fmt.Fprintf(&body, `<text x="%d" y="%d" font-weight="600">%s</text>`+"\n", x, y, html.EscapeString(c.title))
		slowest := slices.MaxFunc(c.timings, func(a, b timing) int { return cmp.Compare(a.seconds, b.seconds) })
		for i, t := range c.timings {
			y += line
			width, colour := max(1, int(bars*t.seconds/slowest.seconds)), "#aab2bd"
			if i == 0 {
				colour = "#1f6f5c"
			}
			fmt.Fprintf(&body, `<text x="%d" y="%d">%s</text><rect x="%d" y="%d" width="%d" height="13" rx="2" fill="%s"/><text x="%d" y="%d">%s</text>`+"\n",
				x, y, html.EscapeString(t.system), x+label, y-11, width, colour, x+label+width+6, y, duration(t.seconds))
		}
		bottoms[side] += (len(c.timings) + 2) * line
	}
	return os.WriteFile(path, fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="system-ui, sans-serif" font-size="13" fill="#1d2329">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%d" y="%d" fill="#59636e">Time taken; shorter is better. Each group has its own scale.</text>
%s</svg>
`, 2*column+margin, max(bottoms[0], bottoms[1])+2*margin, margin, margin+6, &body), 0o644)
}
