package worker

import (
	"maps"
	"slices"

	"edged/camera/wire"
)

const (
	// Noise is averaged over about this many frames.
	noiseFrames = 32
	// Compression carries noise over from one frame to the next, so frames further apart differ by more.
	noiseGrowth = 4
)

// history is what change in one box is measured against.
type history struct {
	// delivered is of the last crop that was. Measuring against that, and not against previous, lets a slow drift add up.
	delivered, previous grid
	// noise has each colour's, from frame to frame. It tells a new, faint texture from noise, which never rests.
	noise  [colours]float64
	frames int
}

// differs reports whether the grid has changed since the one delivered.
func (h *history) differs(now grid) bool {
	if h == nil || now.size != h.delivered.size {
		return true
	}
	for colour, noise := range h.noise {
		if now.since(h.delivered, colour).exceeds(noiseGrowth * noise) {
			return true
		}
	}
	return false
}

// learn takes in the noise between the last look and this one.
func (h *history) learn(now grid) {
	if now.size != h.previous.size {
		*h = history{previous: now}
		return
	}
	h.frames = min(h.frames+1, noiseFrames)
	for colour, noise := range h.noise {
		h.noise[colour] += (min(now.since(h.previous, colour).noise(), sureChange/noiseMargin) - noise) / float64(h.frames)
	}
	h.previous = now
}

// changes has a history for each box.
type changes struct{ boxes map[wire.Box]*history }

func identity(box wire.Box) wire.Box {
	box.Always, box.SnapshotSide = false, 0
	return box
}

func (c *changes) keepOnly(boxes []wire.Box) {
	if c.boxes == nil {
		c.boxes = map[wire.Box]*history{}
	}
	maps.DeleteFunc(c.boxes, func(known wire.Box, _ *history) bool {
		return !slices.ContainsFunc(boxes, func(box wire.Box) bool { return identity(box) == known })
	})
}

// forget drops the references that crops have left, so that their boxes count as changed.
func (c *changes) forget(crops []wire.Crop) {
	maps.DeleteFunc(c.boxes, func(known wire.Box, _ *history) bool {
		return slices.ContainsFunc(crops, func(crop wire.Crop) bool { return crop.Box == known.ID })
	})
}

// wanted reports whether to deliver the box's crop, and if so takes its grid as the new reference.
func (c *changes) wanted(box wire.Box, now grid) bool {
	h := c.boxes[identity(box)]
	if h == nil {
		h = &history{}
		c.boxes[identity(box)] = h
	}
	wanted := box.Always || h.differs(now)
	if h.learn(now); wanted {
		h.delivered = now
	}
	return wanted
}
