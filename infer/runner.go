package infer

import (
	"fmt"
	"image/color"
	"math"

	"edged/infer/litert"
	"edged/models"
)

// Runner runs one model on one accelerator. Its methods must not be called concurrently.
type Runner struct {
	Model    *Model
	compiled *litert.Model
	encode   func(input, rgb []byte)
	outputs  [][]float32
}

// Start compiles the model.
func (m *Model) Start(library *litert.Library, options litert.Options) (*Runner, error) {
	compiled, err := library.Compile(m.data, options)
	if err != nil {
		return nil, fmt.Errorf("model %s: %w", m.Name, err)
	}
	m.dropPages()
	r := &Runner{Model: m, compiled: compiled, encode: inputEncoder(m.Input, m.Card.Recipe, m.layout)}
	for _, t := range m.Outputs {
		r.outputs = append(r.outputs, make([]float32, t.Len()))
	}
	return r, nil
}

// Whole reports that the delegate took every operation, and left none to LiteRT's slow kernels.
func (r *Runner) Whole() bool { return r.compiled.Whole }

// Run feeds the model one picture of its size, as RGB bytes, and returns the real values of each output.
// They are valid until the next call.
func (r *Runner) Run(rgb []byte) ([][]float32, error) {
	if len(rgb) != r.Model.Input.Len() {
		return nil, fmt.Errorf("model %s takes pictures of %d bytes, not %d", r.Model.Name, r.Model.Input.Len(), len(rgb))
	}
	err := r.compiled.Run(
		func(input []byte) { r.encode(input, rgb) },
		func(i int, output []byte) { decodeOutput(r.outputs[i], output, r.Model.Outputs[i]) },
	)
	return r.outputs, err
}

// Close frees the compiled model.
func (r *Runner) Close() { r.compiled.Close() }

// limits returns the range of a quantized type.
func limits(t models.Type) (least, most int) {
	if t == models.UInt8 {
		return 0, math.MaxUint8
	}
	return math.MinInt8, math.MaxInt8
}

// inputEncoder tabulates the recipe for each channel and byte value.
func inputEncoder(input *models.Tensor, recipe models.Recipe, arranged layout) func(input, rgb []byte) {
	var floats [3][256]float32
	var ints [3][256]int8 // or the same bits, for uint8
	least, most := limits(input.Type)
	for channel := range floats {
		for level := range floats[channel] {
			value := recipe.Normalize(channel, byte(level))
			floats[channel][level] = value
			if input.Type != models.Float32 {
				stored := int(math.Round(float64(value/input.Scales[0]))) + input.ZeroPoint
				ints[channel][level] = int8(min(max(stored, least), most))
			}
		}
	}
	if input.Type != models.Float32 {
		return lookUp(&ints, arranged)
	}
	return lookUp(&floats, arranged)
}

func lookUp[E models.Element](table *[3][256]E, arranged layout) func(input, rgb []byte) {
	return func(input, rgb []byte) {
		values, pixels := models.View[E](input), len(rgb)/3
		switch arranged {
		case interleaved:
			values = values[:len(rgb)]
			for i := 0; i+2 < len(rgb); i += 3 {
				values[i], values[i+1], values[i+2] = table[0][rgb[i]], table[1][rgb[i+1]], table[2][rgb[i+2]]
			}
		case planar:
			for i, level := range rgb {
				values[i%3*pixels+i/3] = table[i%3][level]
			}
		case grey:
			for i := range pixels {
				values[i] = table[0][color.GrayModel.Convert(color.RGBA{R: rgb[3*i], G: rgb[3*i+1], B: rgb[3*i+2]}).(color.Gray).Y]
			}
		}
	}
}

func decodeOutput(values []float32, output []byte, t *models.Tensor) {
	if t.Type == models.Float32 {
		copy(values, models.View[float32](output))
		return
	}
	for i, bits := range output[:len(values)] {
		stored := int(bits)
		if t.Type == models.Int8 {
			stored = int(int8(bits))
		}
		values[i] = t.Scales[0] * float32(stored-t.ZeroPoint)
	}
}
