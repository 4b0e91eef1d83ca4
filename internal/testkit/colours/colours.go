// Package colours has a real model that costs nothing to run, and pictures for it.
package colours

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"testing"

	"github.com/google/renameio/v2"
	"github.com/stretchr/testify/require"

	"edged/models"
)

// Side is that of the model's input.
const Side = 32

// Colours that the model is sure of, and Grey, which it is not.
var (
	Red   = color.RGBA{R: 255, A: 255}
	Green = color.RGBA{G: 255, A: 255}
	Blue  = color.RGBA{B: 255, A: 255}
	Grey  = color.RGBA{R: 128, G: 128, B: 128, A: 255}
)

// Model returns a .tflite file whose logits are ten times a picture's mean red, green and blue. Those are its labels, unless others are given.
func Model(t testing.TB, labels ...string) []byte {
	t.Helper()
	if labels == nil {
		labels = []string{"red", "green", "blue"}
	}
	input, output := &models.Tensor{Name: "input", Shape: []int{1, Side, Side, 3}}, &models.Tensor{Name: "mean", Shape: []int{1, 3}}
	data, err := (&models.Graph{
		Card:  models.Card{Labels: labels, Recipe: models.Recipe{Std: [3]float32{0.1, 0.1, 0.1}}},
		Input: input, Outputs: []*models.Tensor{output},
		Ops: []*models.Op{{Kind: models.Mean, Inputs: []*models.Tensor{input, models.Constant("axes", []int{2}, []int32{1, 2})}, Output: output}},
	}).Encode()
	require.NoError(t, err)
	return data
}

// Show replaces a photo, in one step, with upright stripes of the colours.
func Show(t testing.TB, path string, stripes ...color.RGBA) {
	t.Helper()
	const stripeWidth, height = 64, 48
	picture := image.NewRGBA(image.Rect(0, 0, stripeWidth*len(stripes), height))
	for y := range height {
		for x := range picture.Rect.Dx() {
			picture.SetRGBA(x, y, stripes[x/stripeWidth])
		}
	}
	var encoded bytes.Buffer
	require.NoError(t, png.Encode(&encoded, picture))
	require.NoError(t, renameio.WriteFile(path, encoded.Bytes(), 0o600))
}
