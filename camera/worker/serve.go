// Package worker does all pixel work, on GoCV: it captures, decodes, turns, crops and resizes frames.
package worker

import (
	"encoding/gob"
	"errors"
	"io"
	"sync"
	"time"

	"edged/camera/wire"
)

// Serve answers requests until they end. It returns at once then, even if a read from the camera hangs,
// so the process must exit.
func Serve(requests io.Reader, replies io.Writer) error {
	pending, failed := make(chan wire.Request, 1), make(chan error, 2)
	go func() {
		decoder := gob.NewDecoder(requests)
		for {
			var request wire.Request
			if err := decoder.Decode(&request); err != nil {
				failed <- err
				return
			}
			pending <- request
		}
	}()
	go func() {
		encoder := gob.NewEncoder(replies)
		var s server
		var started sync.Once
		for request := range pending {
			if err := encoder.Encode(s.answer(request)); err != nil {
				failed <- err
				return
			}
			started.Do(dropLoaderTables)
		}
	}()
	if err := <-failed; !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// A live source may send damaged frames for this long before it counts as failed.
const damageTolerance = 5 * time.Second

type server struct {
	plan    wire.Plan
	changes changes
	file    source // one of file and live is set
	live    *live
}

func (s *server) answer(request wire.Request) wire.Reply {
	reply, err := s.look(request)
	reply.Plan = s.plan.Number
	if reply.End = errors.Is(err, io.EOF) && s.live == nil; err != nil && !reply.End {
		reply.Error = err.Error()
	}
	return reply
}

func (s *server) look(request wire.Request) (wire.Reply, error) {
	if request.Plan != nil {
		s.plan = *request.Plan
		s.changes.keepOnly(s.plan.Boxes)
	}
	if request.Open != nil {
		if err := s.open(*request.Open); err != nil {
			return wire.Reply{}, err
		}
	}
	switch {
	case s.live != nil:
		return s.lookLive()
	case s.file != nil:
		f, err := s.file.next(true)
		if err != nil {
			return wire.Reply{}, err
		}
		return s.render(f)
	}
	return wire.Reply{}, errors.New("no source is open")
}

func (s *server) open(described wire.Source) (err error) {
	if s.file != nil {
		s.file.close()
	}
	if s.live != nil {
		s.live.stop()
	}
	s.file, s.live = nil, nil
	if !described.Live {
		s.file, err = openFile(described.Location)
		return err
	}
	opened, err := openLive(described.Location)
	if err == nil {
		s.live = startLive(opened, s.plan.Interval)
	}
	return err
}

func (s *server) lookLive() (wire.Reply, error) {
	s.live.setInterval(s.plan.Interval)
	for start := time.Now(); ; s.live.wantNext() {
		f, dropped, err := s.live.take()
		if err != nil {
			return wire.Reply{}, err
		}
		reply, err := s.render(f)
		if err == nil || time.Since(start) > damageTolerance {
			reply.Dropped = dropped
			return reply, err
		}
	}
}

// render carries out the plan on a frame, which it closes.
func (s *server) render(f frame) (wire.Reply, error) {
	reply := wire.Reply{Captured: f.captured, Photo: f.photo}
	if f.skipped() {
		return reply, nil
	}
	var cuts []cut
	for _, box := range s.plan.Boxes {
		cuts = append(cuts, cutFor(box, f.photo))
	}
	picture, err := f.decode(cuts, s.plan.PreviewWidth)
	if err != nil {
		return reply, err
	}
	defer picture.Close()
	for i, box := range s.plan.Boxes {
		crop := cuts[i].apply(picture)
		if s.changes.wanted(box, crop) {
			reply.Crops = append(reply.Crops, wire.Crop{Box: i, RGB: crop.ToBytes()})
		}
		crop.Close()
	}
	if s.plan.PreviewWidth > 0 {
		reply.Preview, err = preview(picture, s.plan.PreviewWidth)
	}
	return reply, err
}
