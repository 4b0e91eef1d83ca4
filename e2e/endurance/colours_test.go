package endurance

import (
	"image/color"
	"testing"

	"edged/internal/testkit"
	"edged/internal/testkit/colours"
)

var colourNames = []string{"red", "green", "blue"}

func colourModel(t *testing.T, labels ...string) string {
	t.Helper()
	return testkit.Write(t, "colours.tflite", colours.Model(t, labels...))
}

// paint replaces a photo with a row of squares. Each is an index into colourNames.
func paint(t *testing.T, path string, squares ...int) {
	t.Helper()
	var stripes []color.RGBA
	for _, square := range squares {
		stripes = append(stripes, []color.RGBA{colours.Red, colours.Green, colours.Blue}[square])
	}
	colours.Show(t, path, stripes...)
}
