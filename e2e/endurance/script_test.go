package endurance

import (
	"fmt"
	"strings"
	"testing"
)

// A place is a zone of the scripted clip: a square, in pixels.
type place struct {
	name            string
	left, top, side int
}

const clipWidth, clipHeight = 576.0, 448.0

var scene, corner = place{"scene", 0, 0, 448}, place{"corner", 464, 16, 96}

func (p place) zone() string {
	side := float64(p.side)
	return zone("main", p.name, box{float64(p.left) / clipWidth, float64(p.top) / clipHeight, side / clipWidth, side / clipHeight})
}

// A shot shows a photo in a place. Its times are seconds.
type shot struct {
	place
	photo    string
	at, fade float64
	// flash, if set, is how long it stays, which is less than the hold.
	flash float64
}

// A span is a part of the clip, in seconds.
type span struct{ from, until float64 }

// A script has shots in the order of their times. Noise lies over all of it, and gets heavy for a while.
// In its quiet span, nothing but light noise happens in the scene.
type script struct {
	shots        []shot
	heavy, quiet span
	seconds      float64
}

var shortScript = script{
	shots: []shot{
		{place: scene, photo: "taxis"},
		{place: corner, photo: "pizza"},
		{place: scene, photo: "shuttle", at: 10},
		{place: corner, photo: "taxis", at: 14},
		{place: scene, photo: "pizza", at: 20, fade: 8},
	},
	heavy: span{4, 8}, quiet: span{14, 20}, seconds: 32,
}

var longScript = script{
	shots: []shot{
		{place: scene, photo: "taxis"},
		{place: corner, photo: "pizza"},
		{place: scene, photo: "coffee", at: 12},
		{place: scene, photo: "pizza", at: 18},
		{place: scene, photo: "taxis", at: 24},
		{place: scene, photo: "pizza", at: 30, flash: 0.5},
		{place: corner, photo: "taxis", at: 36},
		{place: scene, photo: "shuttle", at: 62},
		{place: scene, photo: "pizza", at: 70, fade: 60},
		{place: corner, photo: "shuttle", at: 134},
		{place: scene, photo: "coffee", at: 140},
	},
	heavy: span{42, 57}, quiet: span{33, 42}, seconds: 150,
}

func (s script) film(t *testing.T) string {
	t.Helper()
	var arguments []string
	var graph strings.Builder
	fmt.Fprintf(&graph, "color=gray:%gx%g:10", clipWidth, clipHeight)
	for i, shot := range s.shots {
		arguments = append(arguments, "-i", photo(t, shot.photo))
		fade, until := "", s.seconds
		if shot.fade > 0 {
			fade = fmt.Sprintf(",fade=in:st=%g:d=%g:alpha=1", shot.at, shot.fade)
		}
		if shot.flash > 0 {
			until = shot.at + shot.flash
		}
		fmt.Fprintf(&graph, "[below%d];[%[1]d]%s%s[shot%[1]d];", i, still(shot.side), fade)
		fmt.Fprintf(&graph, "[below%d][shot%[1]d]overlay=%d:%d:enable='gte(t,%g)*lt(t,%g)'", i, shot.left, shot.top, shot.at, until)
	}
	fmt.Fprintf(&graph, ",noise=alls=5:allf=t,noise=alls=12:allf=t:enable='between(t,%g,%g)'", s.heavy.from, s.heavy.until)
	return encode(t, append(arguments, "-filter_complex", graph.String(), "-t", fmt.Sprint(s.seconds))...)
}
