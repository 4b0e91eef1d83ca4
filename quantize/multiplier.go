package quantize

import (
	"edged/infer/litert"
	"edged/models"
)

// multiplier has LiteRT multiply matrices, which it does many times faster than Go.
type multiplier struct {
	library *litert.Library
	byShape map[[2]int]*litert.Model
}

// gram has fill write a matrix, and shows read the product of that with its transpose.
func (m *multiplier) gram(rows, columns int, fill, read func([]float32)) error {
	shape := [2]int{rows, columns}
	if m.byShape[shape] == nil {
		x, product := &models.Tensor{Name: "x", Shape: shape[:]}, &models.Tensor{Name: "product", Shape: []int{rows, rows}}
		zeros := models.Constant("bias", []int{rows}, make([]float32, rows))
		g := models.Graph{Input: x, Outputs: []*models.Tensor{product}, Ops: []*models.Op{{Kind: models.Dense, Inputs: []*models.Tensor{x, x, zeros}, Output: product}}}
		data, err := g.Encode()
		if err != nil {
			return err
		}
		compiled, err := m.library.Compile(data, litert.Options{Threads: 1})
		if err != nil {
			return err
		}
		if m.byShape == nil {
			m.byShape = map[[2]int]*litert.Model{}
		}
		m.byShape[shape] = compiled
	}
	return m.byShape[shape].Run(
		func(input []byte) { fill(models.View[float32](input)) },
		func(_ int, output []byte) { read(models.View[float32](output)) },
	)
}

func (m *multiplier) close() {
	for _, compiled := range m.byShape {
		compiled.Close()
	}
}
