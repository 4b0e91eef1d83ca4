package worker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

const (
	// stillPeriod is the time between frames of sources that have no pace of their own.
	stillPeriod = time.Second / 25
	// slideTime is how long each photo of a folder stays: long enough to become the steady label.
	slideTime = 3 * time.Second
)

// pacer spaces frames evenly, and does not hurry to make up for a delay.
type pacer struct{ last time.Time }

func (p *pacer) wait(period time.Duration) time.Time {
	now := time.Now()
	if p.last = p.last.Add(period); p.last.Before(now) {
		p.last = now
	}
	time.Sleep(p.last.Sub(now))
	return time.Now()
}

// loop plays a video for ever, at its own frame rate.
type loop struct {
	source
	pacer
	path   string
	period time.Duration
}

func openLoop(path string) (source, error) {
	video, err := openVideo(path, true)
	if err != nil {
		return nil, err
	}
	l := &loop{source: video, path: path, period: stillPeriod}
	if rate := video.input.Rate(); rate >= 0.5 && rate <= 1000 {
		l.period = time.Duration(float64(time.Second) / rate)
	}
	return l, nil
}

func (l *loop) next(wanted bool) (frame, error) {
	l.wait(l.period)
	f, err := l.source.next(wanted)
	if !errors.Is(err, io.EOF) {
		return f, err
	}
	again, err := openVideo(l.path, true)
	if err != nil {
		return frame{}, err
	}
	l.close()
	l.source = again
	if f, err = again.next(wanted); err != nil {
		return frame{}, errNotVideo
	}
	return f, nil
}

// slideshow shows photos in turn, for ever. It reads them anew, so another program may replace them.
type slideshow struct {
	pacer
	paths []string
	start time.Time
}

func (s *slideshow) next(wanted bool) (frame, error) {
	f := frame{captured: s.wait(stillPeriod)}
	if s.start.IsZero() {
		s.start = f.captured
	}
	if wanted {
		f.encoded, f.missed = readPhoto(s.paths[int(f.captured.Sub(s.start)/slideTime)%len(s.paths)])
	}
	return f, nil
}

func (*slideshow) close() {}

// onePhoto yields a photo once.
type onePhoto struct {
	path string
	done bool
}

func (p *onePhoto) next(bool) (frame, error) {
	if p.done {
		return frame{}, io.EOF
	}
	p.done = true
	encoded, err := readPhoto(p.path)
	return frame{captured: time.Now(), encoded: encoded, photo: true}, err
}

func (*onePhoto) close() {}

func readPhoto(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxPhotoBytes {
		return nil, fmt.Errorf("the photo is over %d MiB", maxPhotoBytes>>20)
	}
	return os.ReadFile(path)
}
