package quantize

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"edged/infer"
	"edged/models"
)

// maxDeviation bounds a file's error, as a share of the spread of the float logits. A sound int8 ResNet has under 0.15.
const maxDeviation = 0.5

// Report compares a file with the float graph, on pictures that calibration has not seen.
type Report struct {
	// Pictures is their number, and Agreed that of those to which both give the same class.
	Pictures, Agreed int
	ArePhotos        bool
	// Deviation is the root-mean-square error of the logits, as a share of their spread.
	Deviation float64
	// Latency is the median time for a picture on the CPU.
	Latency time.Duration
}

// logits returns those of each picture, and the median time that one took.
func (j Job) logits(ctx context.Context, g *models.Graph, s sample) (logits [][]float32, latency time.Duration, err error) {
	runner, err := j.start(g)
	if err != nil {
		return nil, 0, err
	}
	defer runner.Close()
	var times []time.Duration
	err = j.each(ctx, "checking", s, func(picture []byte) error {
		start := time.Now()
		outputs, err := runner.Run(picture)
		times, logits = append(times, time.Since(start)), append(logits, slices.Concat(outputs...))
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	slices.Sort(times)
	return logits, times[len(times)/2], nil
}

// check fails if result's logits are far from those wanted. Then it looks for the layer that parts from float's.
func (j Job) check(ctx context.Context, result, float *models.Graph, want [][]float32, s sample) (Report, error) {
	got, latency, err := j.logits(ctx, result, s)
	if err != nil {
		return Report{}, err
	}
	report := Report{Pictures: s.len(), ArePhotos: s.photos != nil, Latency: latency, Deviation: infer.Deviation(slices.Concat(got...), slices.Concat(want...))}
	for i := range got {
		if slices.Index(got[i], slices.Max(got[i])) == slices.Index(want[i], slices.Max(want[i])) {
			report.Agreed++
		}
	}
	if report.Deviation <= maxDeviation {
		return report, nil
	}
	layer, err := j.blame(ctx, result, float, s, worst(got, want))
	if err != nil {
		return report, err
	}
	if math.IsNaN(report.Deviation) || math.IsInf(report.Deviation, 0) {
		return report, fmt.Errorf("the logits are all alike or overflow in %s, from layer %s on: check the weights, --mean and --std", j.Precision, layer)
	}
	return report, fmt.Errorf("the result does not answer as the float graph does (its error is %.0f%% of the logits' spread, and grows most in layer %s): "+
		"calibrate on more varied photos, check --mean and --std, or use --precision fp16", 100*report.Deviation, layer)
}

// worst returns the index of the picture with the largest error.
func worst(got, want [][]float32) int {
	errors := make([]float64, len(got))
	for i := range got {
		errors[i] = relativeError(got[i], want[i])
	}
	return slices.Index(errors, slices.Max(errors))
}

// relativeError is the size of the error against that of the reference, or very large if either is not finite.
func relativeError(values, reference []float32) float64 {
	var wrong, right float64
	for i, value := range reference {
		wrong += math.Pow(float64(values[i])-float64(value), 2)
		right += math.Pow(float64(value), 2)
	}
	if ratio := math.Sqrt(wrong / max(right, math.SmallestNonzeroFloat32)); ratio < math.MaxFloat32 {
		return ratio
	}
	return math.MaxFloat32
}

// blame returns the layer whose output is worst compared with its inputs, on one picture of the sample.
func (j Job) blame(ctx context.Context, result, float *models.Graph, s sample, picture int) (layer string, err error) {
	if picture < len(s.photos) {
		s.photos, s.generated = s.photos[picture:][:1], 0
	} else {
		s.photos, s.firstSeed, s.generated = nil, s.firstSeed+picture-len(s.photos), 1
	}
	want := map[string][]float32{}
	err = j.trace(ctx, "comparing layers", float, s, func(values activations) error {
		for _, op := range float.Ops {
			want[op.Output.Name] = slices.Clone(values[op.Output])
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	terms := hiddenTerms(result)
	err = j.trace(ctx, "comparing layers", result, s, func(values activations) error {
		wrong, largest := map[*models.Tensor]float64{}, math.Inf(-1)
		for _, op := range result.Ops {
			var before float64
			for _, x := range op.Inputs {
				before = max(before, wrong[x])
			}
			wrong[op.Output] = before
			// A term of a sum is clipped on purpose where a ReLU would hide it.
			if reference := want[op.Output.Name]; len(reference) == op.Output.Len() && terms[op.Output] == nil {
				wrong[op.Output] = relativeError(values[op.Output], reference)
			}
			if growth := min(wrong[op.Output], 1) - min(before, 1); growth > largest {
				layer, largest = op.Output.Name, growth
			}
		}
		return nil
	})
	return layer, err
}
