package models

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestResizeAndPrune(t *testing.T) {
	g := &Graph{Input: &Tensor{Shape: []int{1, 8, 8, 3}}}
	x := g.Input
	for _, op := range []*Op{
		{Kind: Pad, Inputs: []*Tensor{Constant("", []int{4, 2}, []int32{0, 0, 1, 1, 2, 2, 0, 0})}},
		{Kind: SpaceToDepth, Window: 2},
		{Kind: MaxPool, Window: 3, Stride: 2},
		{Kind: Conv, Stride: 2, Same: true, Inputs: []*Tensor{{Shape: []int{1, 2, 2, 1}}}},
	} {
		op.Inputs, op.Output = append([]*Tensor{x}, op.Inputs...), &Tensor{Name: string(op.Kind), Shape: []int{1, 0, 0, 1}}
		g.Ops, x = append(g.Ops, op), op.Output
	}
	require.NoError(t, g.Resize(40, 20))
	for i, want := range [][]int{{22, 44}, {11, 22}, {5, 10}, {3, 5}} {
		assert.Equal(t, want, g.Ops[i].Output.Shape[1:3], g.Ops[i].Kind)
	}
	assert.ErrorContains(t, g.Resize(41, 20), "layer space-to-depth cannot")
	assert.ErrorContains(t, g.Resize(2, 2), "layer max-pool cannot")

	g.Outputs = []*Tensor{g.Ops[1].Output}
	g.Prune()
	assert.Len(t, g.Ops, 2)
}
