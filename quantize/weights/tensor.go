package weights

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/x448/float16"
)

// Type is how a file stores a tensor's elements.
type Type string

// The types that can be read. A tensor of any other is an error only if a network needs it.
const (
	Float16  Type = "float16"
	BFloat16 Type = "bfloat16"
	Float32  Type = "float32"
	Float64  Type = "float64"
)

var elementBytes = map[Type]int{Float16: 2, BFloat16: 2, Float32: 4, Float64: 8}

// maxElements bounds every side, stride and length, so that a product of two cannot overflow.
const maxElements = 1 << 30

// Tensor is a view of a file's bytes. Nothing is allocated until Floats.
type Tensor struct {
	Name  string
	Shape []int

	of      Type
	strides []int // in elements
	data    []byte
}

// New returns a tensor whose elements fill data, with the last index running fastest.
func New(name string, of Type, shape []int, data []byte) (Tensor, error) {
	length, err := count(shape)
	if size := elementBytes[of]; err != nil || size > 0 && length*size != len(data) {
		return Tensor{}, fmt.Errorf("tensor %s claims the shape %v, and has %d bytes: the file is damaged", name, shape, len(data))
	}
	strides := make([]int, len(shape))
	for axis, stride := len(shape)-1, 1; axis >= 0; axis-- {
		strides[axis], stride = stride, stride*shape[axis]
	}
	return Tensor{Name: name, Shape: shape, of: of, strides: strides, data: data}, nil
}

func count(shape []int) (int, error) {
	length := 1
	for _, side := range shape {
		if length *= side; side < 0 || side > maxElements || length > maxElements {
			return 0, fmt.Errorf("the shape %v is too large", shape)
		}
	}
	return length, nil
}

// Len returns the number of elements.
func (t Tensor) Len() int {
	length, _ := count(t.Shape) // Checked when the tensor was made.
	return length
}

// Permute reorders the axes, as torch.permute does.
func (t Tensor) Permute(axes ...int) Tensor {
	shape, strides := make([]int, len(axes)), make([]int, len(axes))
	for i, axis := range axes {
		shape[i], strides[i] = t.Shape[axis], t.strides[axis]
	}
	t.Shape, t.strides = shape, strides
	return t
}

// Unflatten splits the last axis into sides, whose product must be its length.
func (t Tensor) Unflatten(sides ...int) Tensor {
	last := len(t.Shape) - 1
	strides := make([]int, len(sides))
	for axis, stride := len(sides)-1, t.strides[last]; axis >= 0; axis-- {
		strides[axis], stride = stride, stride*sides[axis]
	}
	t.Shape, t.strides = slices.Concat(t.Shape[:last], sides), slices.Concat(t.strides[:last], strides)
	return t
}

// Floats returns a copy of the elements, with the last index running fastest. There is at least one, and all are finite.
func (t Tensor) Floats() ([]float32, error) {
	if elementBytes[t.of] == 0 {
		return nil, fmt.Errorf("tensor %s is of the type %s: save the weights in floating point", t.Name, t.of)
	}
	if t.Len() == 0 {
		return nil, fmt.Errorf("tensor %s is empty", t.Name)
	}
	values := make([]float32, t.Len())
	t.gather(values, 0, 0)
	if slices.ContainsFunc(values, func(value float32) bool { return value-value != 0 }) {
		return nil, fmt.Errorf("tensor %s holds NaN or infinity: use an earlier checkpoint", t.Name)
	}
	return values, nil
}

func (t Tensor) gather(values []float32, axis, start int) {
	if axis < len(t.Shape)-1 {
		size := len(values) / t.Shape[axis]
		for i := range t.Shape[axis] {
			t.gather(values[i*size:][:size], axis+1, start+i*t.strides[axis])
		}
		return
	}
	size, step := elementBytes[t.of], 0
	if len(t.Shape) > 0 {
		step = t.strides[axis]
	}
	for i := range values {
		switch element := t.data[(start+i*step)*size:]; {
		case size == 4:
			values[i] = math.Float32frombits(binary.LittleEndian.Uint32(element))
		case size == 8:
			values[i] = float32(math.Float64frombits(binary.LittleEndian.Uint64(element)))
		case t.of == Float16:
			values[i] = float16.Frombits(binary.LittleEndian.Uint16(element)).Float32()
		default:
			values[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(element)) << 16)
		}
	}
}
