// Package wire is what edged and its camera worker say to each other: gob values, one Reply for each Request.
package wire

import (
	"time"

	"edged/models"
)

// ReplyDescriptor is where replies leave the worker, whose libraries print to standard output.
// Requests arrive on its standard input.
const ReplyDescriptor = 3

// Request asks for the next frame.
type Request struct {
	// Open, if set, replaces the worker's source.
	Open *Source
	// Plan, if set, replaces the worker's plan. The first request must have both.
	Plan *Plan
}

// Source is where frames come from.
type Source struct {
	// Location is an absolute path, or a URL with any credentials in it.
	Location string
	// Live delivers the newest frame and drops the others, and plays files in a loop at a camera's pace.
	// Otherwise Location is a photo or a video, and each frame is delivered once, in order.
	Live bool
}

// Plan says what to make of each frame.
type Plan struct {
	Number int
	// Interval is the time between looks at a live source. Zero looks at every frame.
	Interval time.Duration
	Boxes    []Box
	// PreviewWidth, if set, asks for the whole frame as a JPEG of at most this width.
	PreviewWidth int
}

// Box is one crop to make.
type Box struct {
	Area          Area
	Width, Height int
	// PhotoFit applies to a photo that is not live. Other frames are stretched whole, or padded if it says so.
	PhotoFit models.Fit
	// Always asks for the crop even if it looks like the last one delivered for an equal box.
	Always bool
}

// BoxFor returns the box that feeds an area to a model.
func BoxFor(model *models.Graph, area Area) Box {
	return Box{Area: area, Width: model.Width(), Height: model.Height(), PhotoFit: model.Card.Recipe.Fit}
}

// Area is a part of the upright picture, in fractions of its sides.
type Area struct{ Left, Top, Width, Height float64 }

// Whole is all of the picture.
var Whole = Area{Width: 1, Height: 1}

// Reply describes one frame. While a live source has frames, replies come at least every Heartbeat,
// with no crops if none is due, so that a still scene never looks like a dead camera.
type Reply struct {
	Plan     int
	Captured time.Time
	Crops    []Crop
	Preview  []byte
	// Dropped counts the frames since the last reply that were due, and gave way to newer ones.
	Dropped int
	// Photo marks the one frame of a photo that is not live. End follows a video's last frame.
	Photo, End bool
	// Error says why the source has failed. It needs a new Open.
	Error string
}

// Heartbeat is the longest that a worker holds a reply back while frames arrive.
const Heartbeat = time.Second

// Crop holds a box's pixels as RGB bytes, row by row.
type Crop struct {
	Box int // index into the plan's boxes
	RGB []byte
}
