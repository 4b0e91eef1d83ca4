package models

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// small is the graph in testdata/format1.tflite. Files of a released format must open for ever, so never rewrite that one.
func small() *Graph {
	input := &Tensor{Name: "input", Type: Int8, Shape: []int{1, 1, 1, 3}, Scales: []float32{0.02}, ZeroPoint: -14}
	filter := Constant("filter", []int{2, 1, 1, 3}, []int8{1, 2, 3, -4, -5, -6})
	bias := Constant("bias", []int{2}, []int32{7, -8})
	filter.Scales, bias.Scales = []float32{0.5, 0.25}, []float32{0.01, 0.005}
	output := &Tensor{Name: "output", Type: Int8, Shape: []int{1, 1, 1, 2}, Scales: []float32{0.1}, ZeroPoint: -128}
	return &Graph{
		Card: Card{
			Origin: "test", Labels: []string{"open", "zu/geschlossen ✓"},
			Recipe: Recipe{Mean: [3]float32{0.4, 0.5, 0.6}, Std: [3]float32{0.1, 0.2, 0.3}, Fit: Fit{Crop: 0.875}},
		},
		Input: input, Outputs: []*Tensor{output},
		Ops: []*Op{{Kind: Conv, Inputs: []*Tensor{input, filter, bias}, Output: output, Stride: 1, Same: true, ReLU: true}},
	}
}

func encode(t require.TestingT, g *Graph) []byte {
	data, err := g.Encode()
	require.NoError(t, err)
	return data
}

func TestFormat1Opens(t *testing.T) {
	data, err := os.ReadFile("testdata/format1.tflite")
	require.NoError(t, err)
	g, err := Decode(data)
	require.NoError(t, err)
	assert.Equal(t, small(), g)
}

// taught is the graph in testdata/format2.tflite, which must never be rewritten either.
func taught() *Graph {
	g := small()
	g.Card.Labels, g.Card.HasUnknown = []string{"open"}, true
	add := func(kind Kind, channels int, inputs ...*Tensor) *Tensor {
		output := &Tensor{Name: string(kind), Shape: []int{1, 1, 1, channels}}
		g.Ops, g.Outputs = append(g.Ops, &Op{Kind: kind, Inputs: inputs, Output: output}), []*Tensor{output}
		return output
	}
	x := add(Dequantize, 2, g.Outputs[0])
	add(Mul, 2, x, add(Rsqrt, 1, add(Max, 1, x, Constant("axes", []int{1}, []int32{3}))))
	return g
}

func TestFormat2Opens(t *testing.T) {
	data, err := os.ReadFile("testdata/format2.tflite")
	require.NoError(t, err)
	g, err := Decode(data)
	require.NoError(t, err)
	assert.Equal(t, taught(), g)
}

func TestAModelIsWrittenInTheOldestFormatThatHoldsIt(t *testing.T) {
	assert.Contains(t, string(encode(t, small())), `"version":1`)
	assert.Contains(t, string(encode(t, taught())), `"version":2`)
}

func TestAnyGraphSurvivesARoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := small()
		tensors := []*Tensor{g.Input, g.Outputs[0]}
		for range rapid.IntRange(0, 8).Draw(t, "ops") {
			schema := rapid.SampledFrom(opSchemas).Draw(t, "schema")
			values := rapid.SliceOfN(rapid.Float32(), 1, 9).Draw(t, "values")
			op := &Op{
				Kind:   schema.kind,
				Inputs: []*Tensor{rapid.SampledFrom(tensors).Draw(t, "input"), Constant("constant", []int{len(values)}, values)},
				Output: &Tensor{Name: rapid.StringN(1, 9, -1).Draw(t, "name"), Shape: rapid.SliceOfN(rapid.IntRange(1, 999), 1, 4).Draw(t, "shape")},
				Same:   schema.padding != nil && rapid.Bool().Draw(t, "same"),
				ReLU:   schema.activation != nil && rapid.Bool().Draw(t, "relu"),
				Stride: min(len(schema.stride), 1) * rapid.IntRange(1, 3).Draw(t, "stride"),
				Window: min(len(schema.window), 1) * rapid.IntRange(1, 3).Draw(t, "window"),
			}
			g.Ops, g.Outputs, tensors = append(g.Ops, op), append(g.Outputs, op.Output), append(tensors, op.Output)
		}
		data := encode(t, g)
		decoded, err := Decode(data)
		require.NoError(t, err)
		require.Equal(t, g, decoded)
		require.Equal(t, data, encode(t, decoded), "shared tensors stay shared")
		require.Equal(t, data, encode(t, g.Clone()))
	})
}

func TestACutOffFileIsRefused(t *testing.T) {
	data := encode(t, small())
	// The archive at the end only repeats the labels, for other programs.
	for length := range len(data) - len(small().Card.labelsArchive(0)) - dataAlignment {
		_, err := Decode(data[:length])
		require.Error(t, err, "%d of %d bytes", length, len(data))
	}
}

func TestANewerFormatAsksForAnUpgrade(t *testing.T) {
	_, err := Decode(bytes.Replace(encode(t, small()), []byte(`"version":1`), []byte(`"version":3`), 1))
	assert.ErrorContains(t, err, "upgrade edged")
}

func TestAnUnfoldedBatchNormIsNotWritten(t *testing.T) {
	g := small()
	g.Ops[0].Kind = BatchNorm
	_, err := g.Encode()
	assert.ErrorContains(t, err, "no batch-norm operation")
}

func TestFit(t *testing.T) {
	for text, want := range map[string]Fit{"stretch": {}, "pad": {Pad: true}, "crop:0.875": {Crop: 0.875}} {
		var fit Fit
		require.NoError(t, fit.UnmarshalText([]byte(text)))
		assert.Equal(t, want, fit)
		again, err := fit.MarshalText()
		require.NoError(t, err)
		assert.Equal(t, text, string(again))
	}
	for _, text := range []string{"", "crop", "crop:0", "crop:1.5", "crop:NaN", "0.9"} {
		assert.Error(t, new(Fit).UnmarshalText([]byte(text)), text)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(f, small()))
	f.Fuzz(func(t *testing.T, data []byte) {
		g, err := Decode(data)
		require.NotEqual(t, g == nil, err == nil)
	})
}
