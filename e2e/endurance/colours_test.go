package endurance

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"testing"

	"github.com/google/renameio/v2"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
	"edged/models"
)

var colours = []string{"red", "green", "blue"}

// colourModel makes a model that takes microseconds. It gives the label of the strongest of red, green and blue.
func colourModel(t *testing.T, labels ...string) string {
	t.Helper()
	input, output := &models.Tensor{Name: "input", Shape: []int{1, 2, 2, 3}}, &models.Tensor{Name: "mean", Shape: []int{1, 3}}
	data, err := (&models.Graph{
		Card:  models.Card{Labels: labels, Recipe: models.Recipe{Std: [3]float32{0.2, 0.2, 0.2}}},
		Input: input, Outputs: []*models.Tensor{output},
		Ops: []*models.Op{{Kind: models.Mean, Inputs: []*models.Tensor{input, models.Constant("axes", []int{2}, []int32{1, 2})}, Output: output}},
	}).Encode()
	require.NoError(t, err)
	return testkit.Write(t, "colours.tflite", data)
}

// paint replaces a photo with a row of squares. Each is an index into colours.
func paint(t *testing.T, path string, squares ...int) {
	t.Helper()
	const side = 16
	picture := image.NewPaletted(image.Rect(0, 0, side*len(squares), side),
		color.Palette{color.RGBA{R: 255, A: 255}, color.RGBA{G: 255, A: 255}, color.RGBA{B: 255, A: 255}})
	for i := range picture.Pix {
		picture.Pix[i] = uint8(squares[i%picture.Stride/side])
	}
	var file bytes.Buffer
	require.NoError(t, png.Encode(&file, picture))
	require.NoError(t, renameio.WriteFile(path, file.Bytes(), 0o600))
}
