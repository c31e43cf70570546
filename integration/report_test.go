package integration

import (
	"cmp"
	"fmt"
	"slices"
)

// samples are the measurements of one side.
type samples []float64

func (s samples) median() float64 { return slices.Sorted(slices.Values(s))[len(s)/2] }

// format gives the median, and half the range as a share of it.
func (s samples) format(unit func(float64) string) string {
	if spread := 50 * (slices.Max(s) - slices.Min(s)) / s.median(); spread >= 0.5 {
		return fmt.Sprintf("%s ±%.0f%%", unit(s.median()), spread)
	}
	return unit(s.median())
}

func megabytes(bytes float64) string { return fmt.Sprintf("%.4g MB", float64(int(bytes/1e4))/100) }

func duration(seconds float64) string {
	switch {
	case seconds < 0.9995e-3:
		return fmt.Sprintf("%.3g µs", seconds*1e6)
	case seconds < 0.9995:
		return fmt.Sprintf("%.3g ms", seconds*1e3)
	}
	return fmt.Sprintf("%.2f s", seconds)
}

// A report prints rows of a table as they are measured. In each, our side is the first.
type report struct {
	*world
	bars []bar
}

type bar struct {
	name         string
	ours, theirs float64
}

// faster prints a row whose target is the least that the other side's time may be, as a multiple of ours.
func (r *report) faster(work, other string, times []samples, least float64) {
	ours, theirs := times[0], times[1]
	ratio := theirs.median() / ours.median()
	fmt.Printf("| %s | %s | %s, %s | %.2f× as fast | %g×%s |\n",
		work, ours.format(duration), theirs.format(duration), other, ratio, least, markIfMissed(ratio >= least))
}

// smaller prints a row whose target is the most that our amount may be, as a share of the other side's.
func (r *report) smaller(work string, amounts []samples, unit func(float64) string, most float64) {
	ours, theirs := amounts[0], amounts[1]
	ratio := ours.median() / theirs.median()
	fmt.Printf("| %s | %s | %s | %.0f%% | %.0f%%%s |\n",
		work, ours.format(unit), theirs.format(unit), 100*ratio, 100*most, markIfMissed(ratio <= most))
}

func markIfMissed(met bool) string {
	if met {
		return ""
	}
	return " **missed**"
}

// chartHeading takes the width, the height and the colours of the two sides.
const chartHeading = `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#24292f">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="16" y="26" font-size="16" font-weight="bold">Time to convert DWARF to GSYM</text>
<rect x="16" y="38" width="12" height="12" fill="%s"/><text x="34" y="49">gsymfs</text>
<rect x="100" y="38" width="12" height="12" fill="%s"/><text x="118" y="49">llvm-gsymutil</text>
`

// chart draws the times of the conversions as SVG.
func (r *report) chart() []byte {
	const width, left, longest, top, row = 720, 100, 470, 64, 44
	const ours, theirs = "#1a7f64", "#a8b1bb"
	svg := fmt.Appendf(nil, chartHeading, width, top+row*len(r.bars)+8, ours, theirs)
	slowest := slices.MaxFunc(r.bars, func(a, b bar) int { return cmp.Compare(a.theirs, b.theirs) })
	scale := longest / slowest.theirs
	for i, b := range r.bars {
		y := top + row*i
		draw := func(y int, seconds float64, colour, note string) {
			svg = fmt.Appendf(svg, `<rect x="%d" y="%d" width="%.1f" height="16" fill="%s"/><text x="%.1f" y="%d">%s%s</text>`+"\n",
				left, y, seconds*scale, colour, left+seconds*scale+6, y+13, duration(seconds), note)
		}
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-8, y+21, b.name)
		draw(y, b.ours, ours, fmt.Sprintf(", %.1f× as fast", b.theirs/b.ours))
		draw(y+17, b.theirs, theirs, "")
	}
	return append(svg, "</svg>\n"...)
}
