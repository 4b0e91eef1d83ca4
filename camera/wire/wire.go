// Package wire is what edged and its camera worker say to each other: gob values, one Reply for each Request
// that is not PlanOnly.
package wire

import (
	"image"
	"time"

	"edged/models"
)

// ReplyDescriptor is where replies leave the worker, whose libraries print to standard output.
// Requests arrive on its standard input.
const ReplyDescriptor = 3

// Request asks for the next frame.
type Request struct {
	// Open, if set, replaces the worker's source, unless that is live.
	Open *Source
	// Plan, if set, replaces the worker's plan. The first request must have both.
	Plan *Plan
	// PlanOnly asks for no reply. Its plan applies at once, also to a request that is outstanding.
	PlanOnly bool
	// Discarded says that the last reply was not used, so its crops are no reference for change.
	Discarded bool
	// Served is the highest look that needs no more answer.
	Served int
}

// Source is where frames come from.
type Source struct {
	// Location is an absolute path, a URL with any credentials in it, csi://N or gst:PIPELINE.
	Location string
	// Live delivers the newest frame and drops the others, and plays files in a loop at a camera's pace.
	// Otherwise Location is a photo or a video, and each frame is delivered once, in order.
	Live bool
	// Rotate turns each frame clockwise, by 0, 90, 180 or 270 degrees.
	Rotate int
	// Resolution, if set, is asked of a V4L2 or CSI camera, as are the controls.
	Resolution image.Point
	Controls   Controls
	// Hardware, if set, has a Jetson's decoder take an RTSP stream of this codec.
	Hardware Codec
}

// Codec is one that a hardware decoder may take, as GStreamer's elements name it.
type Codec string

// The codecs.
const (
	H264 Codec = "h264"
	H265 Codec = "h265"
)

// Controls are a camera's manual settings. Exposure counts tenths of a millisecond, the others are in the camera's units.
type Controls struct{ Exposure, Gain, Focus Control }

// Control is left to the camera unless it is Manual.
type Control struct {
	Manual bool
	Value  float64
}

// OnlyWhenAsked is the Interval at which a source stays open and replies go on, but only Plan.Look yields crops.
const OnlyWhenAsked time.Duration = -1

// Plan says what to make of each frame.
type Plan struct {
	Number int
	// Interval is the time between looks at a live source. Zero looks at every frame.
	Interval time.Duration
	// Patience is how long a look at a still scene may be put off. It is made up for, in order, unless the scene is
	// then as it was: so a shorter change may pass unseen.
	Patience time.Duration
	Boxes    []Box
	// PreviewWidth, if set, asks for the whole frame as a JPEG of at most this width.
	PreviewWidth int
	// Look, if higher than any that was served, asks for one reply with a crop for every box, whatever the
	// Interval, from a frame that was captured after the worker got this number.
	Look int
}

// Box is one crop to make.
type Box struct {
	// ID is the caller's name for the box. Change is measured for each ID and geometry.
	ID            int
	Area          Area
	Width, Height int
	// PhotoFit applies to a photo that is not live. Other frames are stretched whole, or padded if it says so.
	PhotoFit models.Fit
	// Always asks for the crop even if it looks like the last one delivered for an equal box.
	Always bool
	// SnapshotSide, if set, adds a JPEG of the area to each crop: in its own shape, with no side longer than this.
	SnapshotSide int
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
	Plan int
	// Look is the plan's look if this reply answers it, and otherwise zero.
	Look int
	// Captured is the best estimate of when the frame was taken. The receiver sets it from Taken, with a
	// monotonic reading of its own process.
	Captured time.Time
	Taken    Instant
	Crops    []Crop
	Preview  []byte
	// Dropped counts the frames since the last reply that were due, and gave way to newer ones.
	Dropped int
	// Codec is set if a hardware decoder might take the stream, and Hardware if one does.
	Codec    Codec
	Hardware bool
	// Notice is for the log. It tells once of a fault that was worked round.
	Notice string
	// Photo marks the one frame of a photo that is not live. End follows a video's last frame.
	Photo, End bool
	// Error says why the source has failed. It needs a new Open.
	Error string
}

// Heartbeat is the longest that a worker holds a reply back while frames arrive.
const Heartbeat = time.Second

// Crop holds a box's pixels as RGB bytes, row by row.
type Crop struct {
	Box int // the box's ID
	RGB []byte
	// JPEG is set if the box has a SnapshotSide.
	JPEG []byte
}
