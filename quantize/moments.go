package quantize

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/blas/blas32"

	"edged/models"
	"edged/quantize/network"
)

const (
	// Inputs that lie in different blocks count as unrelated. That bounds the time and memory of wide layers.
	blockInputs = 576
	// placesPerPicture is at how many places of its window a layer's inputs are looked at.
	placesPerPicture = 64
)

// moments sums what a layer's window sees. A dense layer is a convolution whose window is its whole input.
type moments struct {
	input, window, output size
	channels, stride      int
	margins               network.Margins
	blocks                []*block
	count                 int
}

type size struct{ height, width int }

// block is some neighbouring channels, at every tap of the window.
type block struct {
	// inputs are their indices in a filter.
	inputs []int
	// sums has each input's sum, and products that of each pair, as a square matrix.
	sums     []float64
	products []float32
}

func newMoments(op *models.Op) *moments {
	x, one := op.Inputs[0], size{1, 1}
	m := &moments{input: one, output: one, channels: x.Channels(), stride: op.Stride}
	if len(x.Shape) == 4 {
		m.input = size{x.Shape[1], x.Shape[2]}
	}
	if m.window = m.input; op.Kind == models.Conv {
		m.window, m.output = size{op.Inputs[1].Shape[1], op.Inputs[1].Shape[2]}, size{op.Output.Shape[1], op.Output.Shape[2]}
	}
	if op.Same {
		m.margins = network.Same(x, m.window.height, m.window.width, op.Stride)
	}
	taps := m.window.height * m.window.width
	var inputs []int
	for channel := range m.channels {
		for tap := range taps {
			inputs = append(inputs, tap*m.channels+channel)
		}
	}
	for len(inputs) > 0 {
		n := min(blockInputs, len(inputs))
		m.blocks = append(m.blocks, &block{inputs: inputs[:n], sums: make([]float64, n), products: make([]float32, n*n)})
		inputs = inputs[n:]
	}
	return m
}

// add takes in one picture's input to the layer.
func (m *moments) add(x []float32, random *rand.Rand, products *multiplier) error {
	places := random.Perm(m.output.height * m.output.width)
	places = places[:min(len(places), placesPerPicture)]
	m.count += len(places)
	starts := m.starts(places)
	for _, b := range m.blocks {
		fill := func(matrix []float32) {
			for i, input := range b.inputs {
				row, channel, sum := matrix[i*len(places):][:len(places)], input%m.channels, float32(0)
				for place, start := range starts[input/m.channels] {
					if row[place] = 0; start >= 0 {
						row[place] = x[start+channel]
					}
					sum += row[place]
				}
				b.sums[i] += float64(sum)
			}
		}
		err := products.gram(len(b.inputs), len(places), fill, func(gram []float32) {
			blas32.Implementation().Saxpy(len(b.products), 1, gram, 1, b.products, 1)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// starts returns, for each tap and place, where its pixel begins in the input, or -1 in the margins.
func (m *moments) starts(places []int) [][]int {
	starts := make([][]int, m.window.height*m.window.width)
	for tap := range starts {
		starts[tap] = make([]int, len(places))
		for i, place := range places {
			row := place/m.output.width*m.stride + tap/m.window.width - m.margins[0]
			column := place%m.output.width*m.stride + tap%m.window.width - m.margins[1]
			if starts[tap][i] = (row*m.input.width + column) * m.channels; min(row, column) < 0 || row >= m.input.height || column >= m.input.width {
				starts[tap][i] = -1
			}
		}
	}
	return starts
}
