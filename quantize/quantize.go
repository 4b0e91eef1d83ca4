// Package quantize reads full-precision weights into a graph, and turns that into a checked .tflite file.
package quantize

import (
	"context"
	"iter"
	"runtime/debug"

	"edged/infer"
	"edged/infer/litert"
	"edged/models"
)

// Precision is how a file stores its weights.
type Precision string

// Int8 also computes in whole numbers. FP16 only halves the file.
const (
	Int8 Precision = "int8"
	FP16 Precision = "fp16"
	FP32 Precision = "fp32"
)

// Pictures yields RGB pictures of a model's size. It ends at its first error, and can be gone through again.
type Pictures = iter.Seq2[[]byte, error]

// Job turns a float graph into a file.
type Job struct {
	Library   *litert.Library
	Threads   int
	Precision Precision
	// Photos, if any, are calibrated and checked on. Decode reads some of them.
	Photos []string
	Decode func(paths []string) Pictures
	// Progress, if set, is told of each step of each stage.
	Progress func(stage string, done, total int)
}

// Run returns the bytes of a file that has passed its check. It uses g up: the largest networks leave no room for a copy.
func (j Job) Run(ctx context.Context, g *models.Graph) ([]byte, Report, error) {
	calibration, heldOut := j.split(g)
	want, _, err := j.logits(ctx, g, heldOut)
	if err != nil {
		return nil, Report{}, err
	}
	result := g
	switch j.Precision {
	case Int8:
		if result, err = j.int8(ctx, g, calibration); err != nil {
			return nil, Report{}, err
		}
	case FP16:
		result = toFloat16(g)
	case FP32:
	}
	flattenMaps(result)
	report, err := j.check(ctx, result, g, want, heldOut)
	if err != nil {
		return nil, report, err
	}
	data, err := result.Encode()
	return data, report, err
}

// int8 evens out g's channels, which keeps its answers, and returns a quantized copy.
func (j Job) int8(ctx context.Context, g *models.Graph, calibration sample) (*models.Graph, error) {
	extents, err := j.measureExtents(ctx, g, calibration)
	if err != nil {
		return nil, err
	}
	equalize(g, extents, calibration.trust())
	seen, err := j.calibrate(ctx, g, calibration, extents)
	if err != nil {
		return nil, err
	}
	result, err := j.toInt8(ctx, g, seen, calibration.trust())
	if err != nil {
		return nil, err
	}
	widenStridedPoints(result)
	packStem(result)
	return result, nil
}

func (j Job) progress(stage string, done, total int) {
	if j.Progress != nil {
		j.Progress(stage, done, total)
	}
}

// start runs a graph on the CPU. The graph's constants move into the encoded model, so that they are held only once.
func (j Job) start(g *models.Graph) (*infer.Runner, error) {
	debug.FreeOSMemory()
	data, err := g.Encode()
	if err != nil {
		return nil, err
	}
	model, err := infer.Parse(g.Card.Origin, data)
	if err != nil {
		return nil, err
	}
	for i, op := range g.Ops {
		for k, t := range op.Inputs {
			t.Data = model.Ops[i].Inputs[k].Data
		}
	}
	debug.FreeOSMemory()
	return model.Start(j.Library, litert.Options{Threads: j.Threads})
}

// activations are one picture's values of each tensor, the input included.
type activations map[*models.Tensor][]float32

// trace shows see every activation of each picture. They are valid during that call.
func (j Job) trace(ctx context.Context, stage string, g *models.Graph, s sample, see func(activations) error) error {
	exposed := *g
	exposed.Outputs = nil
	for _, op := range g.Ops {
		if op.Inputs[0].Data == nil {
			exposed.Outputs = append(exposed.Outputs, op.Output)
		}
	}
	runner, err := j.start(&exposed)
	if err != nil {
		return err
	}
	defer runner.Close()
	values := activations{g.Input: make([]float32, g.Input.Len())}
	return j.each(ctx, stage, s, func(picture []byte) error {
		outputs, err := runner.Run(picture)
		if err != nil {
			return err
		}
		input := values[g.Input]
		for i, level := range picture {
			input[i] = g.Card.Recipe.Normalize(i%3, level)
		}
		for i, t := range exposed.Outputs {
			values[t] = outputs[i]
		}
		return see(values)
	})
}

func floats(t *models.Tensor) []float32 { return models.View[float32](t.Data) }
