// Package models holds the one graph that every reader, pass and runtime shares, and its .tflite form.
package models

import (
	"slices"
	"unsafe"
)

// Graph is a classifier with one input. Pictures and activations are NHWC with a batch of one.
type Graph struct {
	Card    Card
	Input   *Tensor
	Ops     []*Op // in the order they run
	Outputs []*Tensor
}

// Width returns the width of the picture that the graph takes.
func (g *Graph) Width() int { return g.Input.Shape[2] }

// Height returns the height of the picture that the graph takes.
func (g *Graph) Height() int { return g.Input.Shape[1] }

// Kind names an operation.
type Kind string

// The operations, each with its inputs.
const (
	Conv         Kind = "conv"           // activation, filter [out, height, width, in], bias
	Dense        Kind = "dense"          // activation, weights [out, in], bias
	Add          Kind = "add"            // two activations
	MaxPool      Kind = "max-pool"       // activation
	AveragePool  Kind = "average-pool"   // activation; padding does not count
	Concat       Kind = "concat"         // activations of four dimensions; joins their channels
	Pad          Kind = "pad"            // activation, amounts [4, 2]; pads with zero
	Mean         Kind = "mean"           // activation, axes
	Reshape      Kind = "reshape"        // activation, shape
	SpaceToDepth Kind = "space-to-depth" // activation; moves each square of Window pixels a side into channels
	Quantize     Kind = "quantize"       // activation
	Dequantize   Kind = "dequantize"     // activation, or a float16 constant
	Mul          Kind = "mul"            // two activations; the second may be a single value
	Rsqrt        Kind = "rsqrt"          // activation; one over its square root
	Max          Kind = "max"            // activation, axes; keeps those axes, with a length of one
	BatchNorm    Kind = "batch-norm"     // activation, scale, shift; must be folded before Encode
)

// Op is one operation. Options that its Kind lacks stay zero.
type Op struct {
	Kind   Kind
	Inputs []*Tensor
	Output *Tensor
	Stride int
	Window int  // the side of a pool or square
	Same   bool // TensorFlow's SAME padding, not VALID
	ReLU   bool
}

// Type is an element type, numbered as in the .tflite schema.
type Type uint8

// The element types that edged writes.
const (
	Float32 Type = 0
	Float16 Type = 1
	Int32   Type = 2
	Int8    Type = 9
)

// Tensor is an activation, or a constant if it has Data.
type Tensor struct {
	Name  string
	Type  Type
	Shape []int
	Data  []byte
	// A quantized tensor's real value is Scales[i] * (stored - ZeroPoint). It has one scale, or one
	// for each index of its first dimension.
	Scales    []float32
	ZeroPoint int
}

// Element is a Go type that a tensor can hold.
type Element interface{ float32 | int32 | int8 }

// Constant returns a tensor that shares values.
func Constant[E Element](name string, shape []int, values []E) *Tensor {
	t := &Tensor{Name: name, Shape: shape, Data: Bytes(values)}
	switch any(values).(type) {
	case []int32:
		t.Type = Int32
	case []int8:
		t.Type = Int8
	}
	return t
}

// View reads data as elements, without copying. Every supported processor is little-endian, as .tflite is.
func View[E Element](data []byte) []E {
	var element E
	return unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(element)))
}

// Bytes is the inverse of View.
func Bytes[E Element](values []E) []byte {
	var element E
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(element)))
}

// Len returns the number of elements.
func (t *Tensor) Len() int {
	n := 1
	for _, side := range t.Shape {
		n *= side
	}
	return n
}

// Channels returns the size of the last dimension.
func (t *Tensor) Channels() int { return t.Shape[len(t.Shape)-1] }

// Uses counts how often each tensor is an operation's input.
func (g *Graph) Uses() map[*Tensor]int {
	uses := map[*Tensor]int{}
	for _, op := range g.Ops {
		for _, t := range op.Inputs {
			uses[t]++
		}
	}
	return uses
}

// Clone copies the graph's structure. Constants' data stays shared, so passes replace it and never write to it.
func (g *Graph) Clone() *Graph {
	copies := map[*Tensor]*Tensor{}
	clone := func(tensors ...*Tensor) []*Tensor {
		result := make([]*Tensor, len(tensors))
		for i, t := range tensors {
			if copies[t] == nil {
				c := *t
				c.Shape = slices.Clone(t.Shape)
				copies[t] = &c
			}
			result[i] = copies[t]
		}
		return result
	}
	result := &Graph{Card: g.Card, Input: clone(g.Input)[0], Outputs: clone(g.Outputs...)}
	for _, op := range g.Ops {
		c := *op
		c.Inputs, c.Output = clone(op.Inputs...), clone(op.Output)[0]
		result.Ops = append(result.Ops, &c)
	}
	return result
}
