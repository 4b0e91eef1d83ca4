package worker

import "image"

const (
	// A grid has fewestCells to mostCells a side, each a mean over cellPixels a side or more if there are enough.
	fewestCells, mostCells, cellPixels = 4, 28, 4
	// A cell has changed when one of its colours has moved by more than leastChange of 255, and by more than
	// noiseMargin standard deviations of the noise. Beyond sureChange, no noise is an excuse.
	leastChange, sureChange, noiseMargin = 8, 48, 6
	// blockCells is the side of the blocks that are compared too: in them noise cancels, and a faint, wide change does not.
	blockCells = 4
	colours    = 3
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

// differs reports whether more than noise lies between two grids.
func (g grid) differs(old grid) bool {
	if g.size != old.size {
		return true
	}
	largest := 0
	for i := range g.cells {
		largest = max(largest, abs(g.moved(old, i)))
	}
	if largest <= leastChange {
		return false
	}
	margin := min(noiseMargin*g.noise(old), sureChange)
	return float64(largest) > margin || g.largestInBlocks(old) > max(leastChange, margin/blockCells)
}

func (g grid) moved(old grid, i int) int { return int(g.cells[i]) - int(old.cells[i]) }

// noise estimates the standard deviation of the cells' movements from how much neighbours disagree. Their
// median is blind to a change of light, which moves neighbours alike, and to a change in a few cells.
func (g grid) noise(old grid) float64 {
	var counts [2*255 + 1]int
	pairs, row := 0, g.size.X*colours
	for i := range g.cells {
		if i%row >= colours {
			counts[abs(g.moved(old, i)-g.moved(old, i-colours))]++
			pairs++
		}
		if i >= row {
			counts[abs(g.moved(old, i)-g.moved(old, i-row))]++
			pairs++
		}
	}
	// For normal noise, the median distance between two values is 0.95 standard deviations.
	below := 0
	for distance, count := range counts {
		if 2*(below+count) > pairs {
			return (float64(distance) - 0.5 + (float64(pairs)/2-float64(below))/float64(count)) / 0.95
		}
		below += count
	}
	return 0
}

// largestInBlocks returns the largest mean movement of a colour in a block. The last blocks overlap, to be whole.
func (g grid) largestInBlocks(old grid) float64 {
	width, height := min(blockCells, g.size.X), min(blockCells, g.size.Y)
	largest := 0
	for top := 0; top < g.size.Y; top += height {
		for left := 0; left < g.size.X; left += width {
			corner := min(top, g.size.Y-height)*g.size.X + min(left, g.size.X-width)
			for colour := range colours {
				sum := 0
				for i := range width * height {
					sum += g.moved(old, (corner+i/width*g.size.X+i%width)*colours+colour)
				}
				largest = max(largest, abs(sum))
			}
		}
	}
	return float64(largest) / float64(width*height)
}

func abs(n int) int { return max(n, -n) }
