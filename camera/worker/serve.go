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
	useOneThread()
	pending, failed := make(chan wire.Request, 1), make(chan error, 2)
	s := &server{watcher: watcher{live: newLive()}}
	go func() {
		decoder := gob.NewDecoder(requests)
		for {
			var request wire.Request
			if err := decoder.Decode(&request); err != nil {
				failed <- err
				return
			}
			if request.Plan != nil {
				s.plan.Store(request.Plan)
			}
			if s.follow(request); !request.PlanOnly {
				pending <- request
			}
		}
	}()
	go func() {
		encoder := gob.NewEncoder(replies)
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

// server reads files one after another, or one live source for the rest of its life.
type server struct {
	watcher
	watching, hardware bool
	file               source
	last               wire.Reply
}

func (s *server) answer(request wire.Request) wire.Reply {
	if request.Discarded {
		s.discard(s.last)
	}
	reply, err := s.look(request.Open)
	if reply.End = errors.Is(err, io.EOF) && !s.watching; err != nil && !reply.End {
		reply.Error = err.Error()
	}
	reply.Hardware, s.last = s.hardware, reply
	return reply
}

func (s *server) look(open *wire.Source) (wire.Reply, error) {
	if open != nil {
		if err := s.open(*open); err != nil {
			return wire.Reply{}, err
		}
	}
	switch {
	case s.watching:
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
	if s.watching {
		return errors.New("a live source cannot be replaced")
	}
	if s.file != nil {
		s.file.close()
	}
	s.file, s.renderer.rotate = nil, turnBy(described.Rotate)
	if !described.Live {
		s.file, err = openFile(described.Location)
		return err
	}
	s.hardware = described.Hardware != ""
	opened, err := openLive(described, &s.watcher)
	if s.watching = err == nil; s.watching {
		go s.read(opened)
	}
	return err
}

func (s *server) lookLive() (wire.Reply, error) {
	for start := time.Now(); ; {
		f, dropped, err := s.take()
		if err != nil {
			return wire.Reply{}, err
		}
		reply, err := s.render(f)
		if err == nil || time.Since(start) > missTolerance {
			reply.Dropped = dropped
			return reply, err
		}
		s.retry(f.look)
	}
}
