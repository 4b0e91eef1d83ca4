package gallery

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/api"
)

var gate = api.ZoneID{Camera: "main", Zone: "gate"}

// sighting has noise that depends on the scene.
func sighting(scene byte, confidence float32, event string) Sighting {
	s := Sighting{Zone: gate, Size: image.Pt(16, 12), RGB: make([]byte, 16*12*3), Event: event}
	_, _ = rand.NewChaCha8([32]byte{scene}).Read(s.RGB)
	s.Confidence = confidence
	return s
}

func TestTheTrayKeepsTheLeastSureOfEachScene(t *testing.T) {
	var g Gallery
	g.Add(sighting(0, 0.95, ""))
	assert.Empty(t, g.Tray(gate))
	for range 30 {
		g.Add(sighting(0, 0.5, ""))
	}
	assert.Len(t, g.Tray(gate), 1)

	for _, scene := range rand.New(rand.NewPCG(1, 1)).Perm(40) {
		g.Add(sighting(byte(1+scene), float32(scene)/100, ""))
	}
	tray := g.Tray(gate)
	require.Len(t, tray, traySize)
	for i, d := range tray {
		assert.InDelta(t, float32(i)/100, d.Confidence, 1e-6)
	}
	picture, err := jpeg.Decode(bytes.NewReader(g.Picture(tray[0].Picture)))
	require.NoError(t, err)
	assert.Equal(t, image.Pt(16, 12), picture.Bounds().Size())
	g.Dismiss(tray[0].Picture)
	assert.Equal(t, tray[1:], g.Tray(gate))
}

func TestOnlyRecentEventsKeepTheirPicture(t *testing.T) {
	var g Gallery
	for i := range MaxMoments + 1 {
		g.Add(sighting(0, 1, fmt.Sprint(i)))
	}
	assert.Nil(t, g.Picture("0"))
	assert.NotNil(t, g.Picture("1"))
}
