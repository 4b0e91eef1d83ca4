package teach

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

const (
	// strangerShare puts the reach at this share of the median stranger's distance. On fixed-camera tasks, new
	// things in a known scene stay under it and unrelated photos over it, each 99 times in 100.
	strangerShare = 0.35
	// Examples that vary more than that widen the reach, to varietyMargin times the distance within which
	// varietyQuantile of them have a neighbour.
	varietyQuantile, varietyMargin = 0.9, 1.25
	// blankShare is the share of the reach within which a blank is taken for an example, as of a dark room.
	blankShare = 0.25
	// steepness is the log-odds against unknown for a picture that equals an example.
	steepness = 12
)

// gate tells pictures that are like an example from those that are not, by cosine distance at the middle stage.
// The last stage is much worse at that: a new object changes it as much as a new scene does.
type gate struct {
	// known has the views of each example.
	known [][]vector
	// A picture is unknown if its nearest view is farther than reach, or than one of the blanks.
	reach  float64
	blanks []vector
	// widened says that the examples' variety has set the reach.
	widened bool
}

func fitGate(f *features) gate {
	g := gate{known: f.known()}
	var strangers, neighbours vector
	for _, stranger := range at(middle, f.strangers) {
		strangers = append(strangers, g.distance(stranger, all))
	}
	for i, views := range g.known {
		neighbours = append(neighbours, g.distance(views[0], func(other int) bool { return other != i }))
	}
	usual, varied := strangerShare*quantile(0.5, strangers), varietyMargin*quantile(varietyQuantile, neighbours)
	g.reach, g.widened = max(usual, varied), varied > usual
	g.blanks = slices.DeleteFunc(at(middle, f.blanks), func(blank vector) bool { return g.distance(blank, all) < blankShare*g.reach })
	return g
}

func all(int) bool { return true }

func quantile(share float64, values vector) float64 {
	return stat.Quantile(share, stat.Empirical, slices.Sorted(slices.Values(values)), nil)
}

// distance is that to the nearest view of the wanted examples.
func (g gate) distance(v vector, wanted func(example int) bool) float64 {
	least := 1.0
	for i, views := range g.known {
		if wanted(i) {
			least = min(least, nearest(v, views))
		}
	}
	return least
}

// nearest returns the least cosine distance. Features have a length of one and are never negative, so it is at most 1.
func nearest(v vector, others []vector) float64 {
	least := 1.0
	for _, other := range others {
		least = min(least, 1-floats.Dot(v, other))
	}
	return least
}

// odds returns the log-odds of unknown against the best class, as if only the wanted examples were known.
func (g gate) odds(v vector, wanted func(example int) bool) float64 {
	return steepness / g.reach * (g.distance(v, wanted) - min(g.reach, nearest(v, g.blanks)))
}
