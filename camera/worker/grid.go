package worker

import (
	"image"
	"slices"
)

const (
	// A grid has fewestCells to mostCells a side, each a mean over cellPixels a side or more if there are enough.
	fewestCells, mostCells, cellPixels = 4, 28, 4
	// A cell has changed when one of its colours has moved by more than leastChange of 255, and by more than
	// noiseMargin standard deviations of the noise. Beyond sureChange, no noise is an excuse.
	leastChange, sureChange, noiseMargin = 8, 64, 9
	// blockCells is the side of the blocks that are compared too: in them noise cancels, and a faint, wide change
	// does not. It cancels by only blockGain, since compression spreads it over neighbours.
	blockCells, blockGain = 4, 3
	colours               = 3
)

// grid is a coarse copy of a picture, row by row.
type grid struct {
	size  image.Point
	cells []byte
}

func gridSize(picture image.Point) image.Point {
	side := func(pixels int) int { return min(max(pixels/cellPixels, fewestCells), mostCells, pixels) }
	return image.Pt(side(picture.X), side(picture.Y))
}

// since returns how a colour has moved from a grid of the same size.
func (g grid) since(old grid, colour int) movement {
	m := movement{g.size, make([]int, len(g.cells)/colours)}
	for i := range m.cells {
		m.cells[i] = int(g.cells[i*colours+colour]) - int(old.cells[i*colours+colour])
	}
	return m
}

// movement is how one colour of each cell has changed.
type movement struct {
	size  image.Point
	cells []int
}

// exceeds reports whether the movement is more than noise, which is known to be at most mostNoise.
func (m movement) exceeds(mostNoise float64) bool {
	largest := float64(max(slices.Max(m.cells), -slices.Min(m.cells)))
	if largest <= leastChange {
		return false
	}
	margin := min(noiseMargin*min(m.noise(), mostNoise), sureChange)
	return largest > margin || m.largestInBlocks() > max(leastChange, margin/blockGain)
}

// noise estimates the standard deviation from how much neighbours disagree. That is blind to a change of
// light, which moves neighbours alike, and its upper quartile is blind to a change in a few cells.
func (m movement) noise() float64 {
	var counts [2*255 + 1]int
	pairs := 0
	for i, moved := range m.cells {
		if i%m.size.X > 0 {
			counts[abs(moved-m.cells[i-1])]++
			pairs++
		}
		if i >= m.size.X {
			counts[abs(moved-m.cells[i-m.size.X])]++
			pairs++
		}
	}
	// For normal noise, three in four pairs lie within 1.63 standard deviations of each other.
	rest := 0.75 * float64(pairs)
	for distance, count := range counts {
		if float64(count) > rest {
			return (float64(distance) - 0.5 + rest/float64(count)) / 1.63
		}
		rest -= float64(count)
	}
	return 0
}

// largestInBlocks returns the largest mean of a block. The last blocks overlap the others, to be whole.
func (m movement) largestInBlocks() float64 {
	width, height := min(blockCells, m.size.X), min(blockCells, m.size.Y)
	largest := 0
	for top := 0; top < m.size.Y; top += height {
		for left := 0; left < m.size.X; left += width {
			corner, sum := min(top, m.size.Y-height)*m.size.X+min(left, m.size.X-width), 0
			for i := range width * height {
				sum += m.cells[corner+i/width*m.size.X+i%width]
			}
			largest = max(largest, abs(sum))
		}
	}
	return float64(largest) / float64(width*height)
}

func abs(n int) int { return max(n, -n) }
