package quantize

import "math"

const (
	// binsPerSign is four times as fine as the int8 steps of a range that clips nothing.
	binsPerSign = 1024
	// smallestSpan gives a scale to a layer that never fired.
	smallestSpan = 1e-3
)

// histogram counts values from -reach to reach.
type histogram struct {
	reach  float64
	counts [2*binsPerSign + 1]uint64
}

func (h *histogram) add(values []float32) {
	// Half of the values may be zero: counting them in turn in several places keeps the processor from waiting on one.
	const lanes = 4
	var counts [lanes][len(h.counts)]uint32
	scale := float32(binsPerSign / h.reach)
	for i, value := range values {
		counts[i%lanes][min(uint(int(value*scale+binsPerSign+0.5)), 2*binsPerSign)]++
	}
	for lane := range counts {
		for bin, count := range &counts[lane] {
			h.counts[bin] += uint64(count)
		}
	}
}

// bestRange returns the range with the least squared error, of rounding and clipping together.
func (h *histogram) bestRange(depth float64) (low, high float64) {
	// Rounding errors cancel in the next layer's sums. Clipping always takes from the strongest answers,
	// and the deeper the layer, the more those are all that counts.
	clipWeight := 2 * math.Pow(1000, depth)
	var rounded float64
	var clipped [2][binsPerSign + 1]float64 // by sign, and by the bin at which the range ends
	for side, sign := range []int{-1, 1} {
		var count, distance float64
		for end := binsPerSign; end > 0; end-- {
			count += float64(h.counts[binsPerSign+sign*end])
			clipped[side][end-1] = clipped[side][end] + 2*distance + count
			distance += count
		}
		rounded += count
	}
	least := math.Inf(1)
	for below := 0; below <= binsPerSign; below += 4 {
		for above := 0; above <= binsPerSign; above += 4 {
			step := float64(below+above) / math.MaxUint8
			if cost := rounded*step*step/12 + clipWeight*(clipped[0][below]+clipped[1][above]); cost < least {
				least, low, high = cost, -float64(below)/binsPerSign*h.reach, float64(above)/binsPerSign*h.reach
			}
		}
	}
	return low, high
}

// headroom widens a range for pictures that calibration has not seen. The deeper a layer, the more it
// answers to particular objects, which photos have only some of, and generated pictures none.
func headroom(depth, trust float64) float64 {
	return 1 + trust*0.15*depth + (1-trust)*(0.1+1.5*depth)
}
