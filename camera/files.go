package camera

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"regexp"
	"time"

	"edged/camera/wire"
)

// fileTimeout allows for the largest photo on the slowest device.
const fileTimeout = time.Minute

// Frame is a photo, or one frame of a video.
type Frame struct {
	Path string
	// Index counts a video's frames from 0. It is nil for a photo.
	Index *int
	// Crops has RGB bytes for each box.
	Crops [][]byte
}

// Files yields every frame of the photos and videos, in order, cut to each box from one decode.
// A file that fails yields an error that names it, and the other files follow.
func (w Worker) Files(ctx context.Context, paths []string, boxes []wire.Box) iter.Seq2[Frame, error] {
	plan := &wire.Plan{Number: 1}
	for _, box := range boxes {
		box.Always = true
		plan.Boxes = append(plan.Boxes, box)
	}
	return func(yield func(Frame, error) bool) {
		for rest := paths; len(rest) > 0; {
			p, err := w.start(ctx)
			if err != nil {
				yield(Frame{}, err)
				return
			}
			rest = p.readFiles(ctx, rest, plan, yield)
			p.stop()
		}
	}
}

// readFiles returns the paths that are left for a new worker, if one of the files kills this one.
func (p *process) readFiles(ctx context.Context, paths []string, plan *wire.Plan, yield func(Frame, error) bool) []string {
	for i, path := range paths {
		more, err := p.readFile(path, plan, func(f Frame) bool { return yield(f, nil) })
		switch {
		case !more || ctx.Err() != nil:
			if more {
				yield(Frame{}, ctx.Err())
			}
			return nil
		case errors.Is(err, ErrNoLibrary):
			yield(Frame{}, err)
			return nil
		case err != nil && !yield(Frame{Path: path}, fmt.Errorf("%s: %w", path, err)):
			return nil
		case p.killed:
			return paths[i+1:]
		}
	}
	return nil
}

// OpenCV takes a video that breaks off for one that has ended. Only FFmpeg's log tells them apart.
var brokeOff = regexp.MustCompile(`partial file|ended prematurely`)

func (p *process) readFile(path string, plan *wire.Plan, yield func(Frame) bool) (more bool, err error) {
	// To FFmpeg, a relative name with a colon would be a protocol.
	location, err := filepath.Abs(path)
	if err != nil {
		return true, err
	}
	cutOff := false
	open := &wire.Source{Location: location}
	for index := 0; ; index++ {
		reply, err := p.ask(wire.Request{Open: open}, func() *wire.Plan { return plan }, time.Now(), fileTimeout)
		if err != nil {
			return true, err
		}
		cutOff = brokeOff.MatchString(p.takeLog()) || cutOff
		if reply.End && (cutOff || index == 0) {
			return true, fmt.Errorf("the video is cut off or damaged after %d frames", index)
		}
		if reply.End {
			return true, nil
		}
		frame := Frame{Path: path}
		for _, crop := range reply.Crops {
			frame.Crops = append(frame.Crops, crop.RGB)
		}
		if !reply.Photo {
			frame.Index = new(index)
		}
		if more := yield(frame); !more || reply.Photo {
			return more, nil
		}
		open = nil
	}
}
