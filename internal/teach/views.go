package teach

import (
	"bytes"
	"math/rand/v2"
	"slices"

	"edged/camera/wire"
)

const (
	// shift is the share of each side that a shifted view lacks.
	shift            = 0.08
	darker, brighter = 0.6, 1.4
	// ownViews is how many of an example's views keep its colours. The first is the photo as it is.
	ownViews = 3
)

// viewBoxes returns the whole photo, and then its corners in opposite pairs.
func viewBoxes(size int) []wire.Box {
	boxes := []wire.Box{{Area: wire.Whole, Width: size, Height: size}}
	for _, corner := range [][2]float64{{0, 0}, {shift, shift}, {shift, 0}, {0, shift}} {
		area := wire.Area{Left: corner[0], Top: corner[1], Width: 1 - shift, Height: 1 - shift}
		boxes = append(boxes, wire.Box{Area: area, Width: size, Height: size})
	}
	return boxes
}

// viewsOf makes the pictures that stand for an example, from its crops of viewBoxes. Examples take turns at the corners.
// None is mirrored, since left and right may be the classes.
func viewsOf(crops [][]byte, turn int, addGrey bool) [][]byte {
	corners, corner := crops[1:], turn%4
	views := [][]byte{crops[0], lit(corners[corner], darker), lit(corners[corner^1], brighter)}
	if addGrey {
		views = append(views, grey(crops[0]))
	}
	return views
}

func lit(rgb []byte, gain float64) []byte {
	result := make([]byte, len(rgb))
	for i, level := range rgb {
		result[i] = byte(min(gain*float64(level), 255))
	}
	return result
}

// grey keeps the luma, by the weights of BT.601.
func grey(rgb []byte) []byte {
	result := make([]byte, 0, len(rgb))
	for pixel := range slices.Chunk(rgb, 3) {
		luma := byte((299*int(pixel[0]) + 587*int(pixel[1]) + 114*int(pixel[2])) / 1000)
		result = append(result, luma, luma, luma)
	}
	return result
}

// blankPictures are what a covered or dazzled lens sees, with and without a sensor's noise.
func blankPictures(size int) (pictures [][]byte) {
	const noise = 4
	random := rand.New(rand.NewPCG(0, 0))
	for _, colour := range [][]byte{{0, 0, 0}, {90, 30, 20}, {128, 128, 128}, {245, 245, 245}} {
		flat := bytes.Repeat(colour, size*size)
		noisy := slices.Clone(flat)
		for i := range noisy {
			noisy[i] += byte(random.IntN(noise))
		}
		pictures = append(pictures, flat, noisy)
	}
	return pictures
}
