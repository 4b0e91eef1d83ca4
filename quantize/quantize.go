// Package quantize reads full-precision weights into a graph, and turns that into a checked .tflite file.
package quantize

import (
	"context"
	"fmt"
	"slices"

	"edged/infer"
	"edged/infer/litert"
	"edged/models"
)

const (
	generatedCount = 64
	checkCount     = 8
	// maxDeviation bounds the written file's error, as a share of the spread of the float logits.
	// A sound int8 ResNet has about 0.1.
	maxDeviation = 0.5
)

// Job turns one float graph into a file.
type Job struct {
	Library *litert.Library
	Threads int
	Float   *models.Graph
}

// Generated yields pictures to calibrate on when there are no photos, and their number.
func (j Job) Generated(ctx context.Context) (Pictures, int) {
	return j.generated(ctx, 0, generatedCount), generatedCount
}

func (j Job) generated(ctx context.Context, first, count int) Pictures {
	return func(yield func([]byte, error) bool) {
		for seed := first; seed < first+count; seed++ {
			if !yield(infer.GeneratedPicture(j.Float.Width(), j.Float.Height(), uint64(seed)), ctx.Err()) {
				return
			}
		}
	}
}

// Int8 calibrates on the pictures and returns the int8 graph. Biases are corrected only from photos:
// generated pictures do not have their means.
func (j Job) Int8(pictures Pictures, arePhotos bool) (*models.Graph, error) {
	g := j.Float.Clone()
	seen, err := calibrate(j.Library, g, pictures, j.Threads)
	if err != nil {
		return nil, err
	}
	if arePhotos {
		trimOutliers(seen)
	} else {
		addHeadroom(g, seen)
	}
	trimBeforeReLU(g, seen)
	toInt8(g, seen, arePhotos)
	widenStridedPoints(g)
	packStem(g)
	return g, nil
}

// Check runs a written file against the float graph, on pictures that calibration has not seen.
// It returns the file's deviation, and fails if that is too large.
func (j Job) Check(ctx context.Context, path string) (float64, error) {
	model, err := infer.Open(path)
	if err != nil {
		return 0, err
	}
	defer model.Close()
	written, err := model.Start(j.Library, litert.Options{Threads: j.Threads})
	if err != nil {
		return 0, err
	}
	defer written.Close()
	float, err := start(j.Library, j.Float, j.Threads)
	if err != nil {
		return 0, err
	}
	defer float.Close()

	var logits [2][]float32
	for picture, err := range j.generated(ctx, generatedCount, checkCount) {
		if err != nil {
			return 0, err
		}
		for i, runner := range []*infer.Runner{written, float} {
			outputs, err := runner.Run(picture)
			if err != nil {
				return 0, err
			}
			logits[i] = slices.Concat(logits[i], outputs[0])
		}
	}
	deviation := infer.Deviation(logits[0], logits[1])
	if !(deviation <= maxDeviation) {
		return deviation, fmt.Errorf("the result does not answer as the float graph does (its error is %.0f%% of the logits' spread): "+
			"calibrate on more varied photos, or use --precision fp32", 100*deviation)
	}
	return deviation, nil
}
