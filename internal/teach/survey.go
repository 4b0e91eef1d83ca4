package teach

import (
	"context"
	"fmt"
	"os"
	"slices"

	"gonum.org/v1/gonum/floats"

	"edged/camera/wire"
)

const (
	thumbnailSide = 16
	// greyChroma is the most that the channels of a grey thumbnail's pixel differ, in levels. It allows for JPEG.
	greyChroma = 3
	// duplicateDistance is the root-mean-square difference of near-duplicates' thumbnails, as a share of their brightness.
	// It covers noise, exposure and a camera that shakes, but not a thing that has moved.
	duplicateDistance = 0.08
)

// survey reads every example as a thumbnail, which finds an unreadable photo before the slow work begins.
// It marks the night examples and the near-duplicates.
func (j Job) survey(ctx context.Context, l *lesson) error {
	thumbnails := make([][]float64, len(l.examples))
	box := wire.Box{Area: wire.Whole, Width: thumbnailSide, Height: thumbnailSide}
	err := j.read(ctx, l, "reading", []wire.Box{box}, func(i int, crops [][]byte) {
		l.examples[i].night, thumbnails[i] = isGrey(crops[0]), evenlyLit(crops[0])
	})
	if err != nil {
		return err
	}
	groupDuplicates(l.examples, thumbnails)
	l.count()
	return nil
}

// read hands over each example's crops, in order.
func (j Job) read(ctx context.Context, l *lesson, pass string, boxes []wire.Box, take func(example int, crops [][]byte)) error {
	var paths []string
	for _, e := range l.examples {
		// The worker would wait at a pipe. It names every other fault itself.
		if info, err := os.Stat(e.path); err == nil && !info.Mode().IsRegular() {
			return notAPhoto(e.path)
		}
		paths = append(paths, e.path)
	}
	i, step := 0, j.Progress(pass, len(paths))
	for frame, err := range j.Worker.Files(ctx, paths, boxes) {
		if err != nil {
			return err
		}
		if frame.Index != nil {
			return notAPhoto(frame.Path)
		}
		take(i, frame.Crops)
		step()
		i++
	}
	return ctx.Err()
}

func notAPhoto(path string) error { return fmt.Errorf("%s is not a photo: remove it", path) }

func isGrey(rgb []byte) bool {
	for pixel := range slices.Chunk(rgb, 3) {
		if slices.Max(pixel)-slices.Min(pixel) > greyChroma {
			return false
		}
	}
	return true
}

// evenlyLit scales a picture to a length of one. The offset keeps the noise of a dark picture from counting as content.
func evenlyLit(rgb []byte) []float64 {
	const offset = 16
	values := make([]float64, len(rgb))
	for i, level := range rgb {
		values[i] = float64(level) + offset
	}
	floats.Scale(1/floats.Norm(values, 2), values)
	return values
}

// groupDuplicates also joins examples that only a chain of near-duplicates links, as the frames of a slow movement are.
func groupDuplicates(examples []example, thumbnails [][]float64) {
	const leastCosine = 1 - duplicateDistance*duplicateDistance/2
	for i := range examples {
		examples[i].group = i
		for j := range i {
			joining := examples[j].group
			if examples[j].class != examples[i].class || joining == i || floats.Dot(thumbnails[i], thumbnails[j]) < leastCosine {
				continue
			}
			for k := range i {
				if examples[k].group == joining {
					examples[k].group = i
				}
			}
		}
	}
}
