// Package gallery keeps recent pictures in bounded memory: those of events, and those that zones were least sure of.
package gallery

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"image"
	"image/jpeg"
	"slices"
	"strings"
	"sync"

	"edged/internal/api"
)

const (
	// MaxMoments is how many events keep their picture.
	MaxMoments = 60
	traySize   = 12
	// sureAbove is the confidence from which a picture has nothing to teach.
	sureAbove = 0.9
)

// Sighting is a classified crop.
type Sighting struct {
	Zone api.ZoneID
	api.Result
	// RGB has Size's pixels, row by row.
	RGB  []byte
	Size image.Point
	// Event is the id of the event that it caused, if any.
	Event string
}

type picture struct {
	id   string
	jpeg []byte
}

type doubt struct {
	api.Doubt
	jpeg []byte
	look fingerprint
}

// Gallery is safe for concurrent use. Its zero value is empty.
type Gallery struct {
	mu      sync.Mutex
	moments []picture
	trays   map[api.ZoneID][]doubt
}

// Add encodes a picture only if it is to be kept.
func (g *Gallery) Add(s Sighting) {
	g.mu.Lock()
	defer g.mu.Unlock()
	encoded := sync.OnceValue(s.encode)
	if s.Event != "" {
		g.moments = append(g.moments, picture{s.Event, encoded()})
		g.moments = slices.Delete(g.moments, 0, max(0, len(g.moments)-MaxMoments))
	}
	tray := g.trays[s.Zone]
	if s.Confidence >= sureAbove || len(tray) == traySize && s.Confidence >= tray[traySize-1].Confidence {
		return
	}
	// A scene that stays unsure all night takes one place.
	look := s.fingerprint()
	if slices.ContainsFunc(tray, func(d doubt) bool { return d.look.isLike(look) }) {
		return
	}
	tray = append(tray, doubt{api.Doubt{Picture: strings.ToLower(rand.Text()), Label: s.Label, Confidence: s.Confidence, Time: s.Time}, encoded(), look})
	slices.SortStableFunc(tray, func(a, b doubt) int { return cmp.Compare(a.Confidence, b.Confidence) })
	if g.trays == nil {
		g.trays = map[api.ZoneID][]doubt{}
	}
	g.trays[s.Zone] = slices.Delete(tray, min(len(tray), traySize), len(tray))
}

// Tray returns a zone's pictures, the least sure first.
func (g *Gallery) Tray(zone api.ZoneID) []api.Doubt {
	g.mu.Lock()
	defer g.mu.Unlock()
	tray := []api.Doubt{}
	for _, d := range g.trays[zone] {
		tray = append(tray, d.Doubt)
	}
	return tray
}

// Picture returns a JPEG, or nil if it is gone. An event's picture has the event's id.
func (g *Gallery) Picture(id string) []byte {
	g.mu.Lock()
	defer g.mu.Unlock()
	if i := slices.IndexFunc(g.moments, func(p picture) bool { return p.id == id }); i >= 0 {
		return g.moments[i].jpeg
	}
	for _, tray := range g.trays {
		if i := slices.IndexFunc(tray, func(d doubt) bool { return d.Picture == id }); i >= 0 {
			return tray[i].jpeg
		}
	}
	return nil
}

// Dismiss takes a picture out of its tray.
func (g *Gallery) Dismiss(id string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for zone, tray := range g.trays {
		g.trays[zone] = slices.DeleteFunc(tray, func(d doubt) bool { return d.Picture == id })
	}
}

// EmptyTray is for a zone that is gone, or has another box or model.
func (g *Gallery) EmptyTray(zone api.ZoneID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.trays, zone)
}

func (s Sighting) encode() []byte {
	rgba := image.NewRGBA(image.Rectangle{Max: s.Size})
	for i := range s.Size.X * s.Size.Y {
		rgba.Pix[4*i], rgba.Pix[4*i+1], rgba.Pix[4*i+2], rgba.Pix[4*i+3] = s.RGB[3*i], s.RGB[3*i+1], s.RGB[3*i+2], 255
	}
	var encoded bytes.Buffer
	_ = jpeg.Encode(&encoded, rgba, &jpeg.Options{Quality: 90}) // Fails only for sides over 65,535.
	return encoded.Bytes()
}

// A fingerprint is the mean green of each cell of a grid. Two are alike if no cell differs by more than likeLevel of 255.
const fingerprintSide, likeLevel = 8, 16

type fingerprint [fingerprintSide * fingerprintSide]int

func (s Sighting) fingerprint() (f fingerprint) {
	var counts fingerprint
	for y := 0; y < s.Size.Y; y += 2 {
		for x := 0; x < s.Size.X; x += 2 {
			cell := y*fingerprintSide/s.Size.Y*fingerprintSide + x*fingerprintSide/s.Size.X
			f[cell] += int(s.RGB[3*(y*s.Size.X+x)+1])
			counts[cell]++
		}
	}
	for cell := range f {
		f[cell] /= max(counts[cell], 1)
	}
	return f
}

func (f fingerprint) isLike(other fingerprint) bool {
	return slices.EqualFunc(f[:], other[:], func(a, b int) bool { return max(a-b, b-a) <= likeLevel })
}
