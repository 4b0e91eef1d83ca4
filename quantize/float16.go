package quantize

import (
	"encoding/binary"

	"github.com/x448/float16"

	"edged/models"
)

// toFloat16 returns a copy of the float graph whose weights are stored in half the bytes.
func toFloat16(float *models.Graph) *models.Graph {
	g := float.Clone()
	layers := g.Ops
	g.Ops = nil
	for _, op := range layers {
		appendInFloat16(g, op)
	}
	return g
}

// appendInFloat16 adds a float operation. Its weights, if any, are stored as float16, which delegates widen as they load.
func appendInFloat16(g *models.Graph, op *models.Op) {
	if op.Kind == models.Conv || op.Kind == models.Dense {
		wide := op.Inputs[1]
		half := &models.Tensor{Name: wide.Name + ".half", Type: models.Float16, Shape: wide.Shape, Data: make([]byte, 2*wide.Len())}
		for i, value := range floats(wide) {
			binary.LittleEndian.PutUint16(half.Data[2*i:], float16.Fromfloat32(value).Bits())
		}
		wide.Data = nil
		g.Ops = append(g.Ops, &models.Op{Kind: models.Dequantize, Inputs: []*models.Tensor{half}, Output: wide})
	}
	g.Ops = append(g.Ops, op)
}
