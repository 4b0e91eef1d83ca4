package infer

import (
	"math"
	"math/rand/v2"
)

// GeneratedPicture returns RGB bytes that depend only on the arguments. They stand in where no photo is at hand:
// shaded shapes of every size, laid over each other, have the edges, texture and contrast of photos.
func GeneratedPicture(width, height int, seed uint64) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	rgb := make([]byte, width*height*3)
	side := float64(max(width, height))
	saturation, grain := random.Float64(), 4+28*random.Float64()
	for shape := range 10 << random.IntN(7) {
		// Each shape is smaller than those under it, and the first is the background.
		radius := 1 + int(1.5*side/math.Sqrt(1+20*float64(shape)))
		var colour [3]float64
		grey := random.Float64()
		for i := range colour {
			colour[i] = 255 * (grey + saturation*(random.Float64()-grey))
		}
		slopeX, slopeY := 32*random.NormFloat64()/float64(radius), 32*random.NormFloat64()/float64(radius)
		centreX, centreY, round := random.IntN(width), random.IntN(height), random.IntN(2) == 0
		for y := max(0, centreY-radius); y < min(height, centreY+radius); y++ {
			for x := max(0, centreX-radius); x < min(width, centreX+radius); x++ {
				dx, dy := x-centreX, y-centreY
				if round && dx*dx+dy*dy >= radius*radius {
					continue
				}
				shade := slopeX*float64(dx) + slopeY*float64(dy) + grain*(random.Float64()-0.5)
				for i, level := range colour {
					rgb[(y*width+x)*3+i] = byte(min(max(int(level+shade), 0), 255))
				}
			}
		}
	}
	return rgb
}
