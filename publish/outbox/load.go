package outbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"edged/internal/api"
)

const (
	segmentExtension = ".events"
	damagedFolder    = "damaged"
	// maxSetAside bounds the copies of damaged files.
	maxSetAside = 8
)

// loader reads a folder into a disk, and mends what it can.
type loader struct {
	*disk
	headIntact bool
	// damage names the files that were damaged or missing.
	damage []string
}

// load checks every file. It returns what was damaged, in which case the epoch is empty.
func (d *disk) load() (damage []string, err error) {
	entries, err := os.ReadDir(d.dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	if err == nil {
		err = d.claim(true)
	}
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	l := loader{disk: d}
	if err := l.loadHead(); err != nil {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), segmentExtension) {
			paths = append(paths, filepath.Join(d.dir, entry.Name()))
		}
	}
	for i, path := range paths {
		if err := l.loadSegment(path, i == len(paths)-1); err != nil {
			return nil, err
		}
	}
	if len(paths) > 0 {
		syncPath(paths[len(paths)-1]) // A daemon that was killed may not have got so far.
	}
	l.checkGapBefore(d.last + 1)
	if len(l.damage) > 0 {
		d.epoch, d.gapless, d.room = "", d.last+1, 0
	}
	return l.damage, l.loadLatest()
}

// read takes a file that the card cannot deliver for one that is empty.
func read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO) || errors.Is(err, syscall.EUCLEAN) || errors.Is(err, syscall.EBADMSG) {
		return data, nil
	}
	return data, err
}

func (l *loader) loadHead() error {
	path := filepath.Join(l.dir, "head")
	data, err := read(path)
	if err != nil {
		return err
	}
	var h head
	lines, _, _ := parseLines(data)
	if l.headIntact = len(lines) > 0 && json.Unmarshal(lines[0].json, &h) == nil; !l.headIntact {
		l.setAside(path, data)
		return nil
	}
	if h.Version > formatVersion {
		return fmt.Errorf("its format is version %d, and this edged reads up to %d: upgrade edged", h.Version, formatVersion)
	}
	l.epoch, l.last, l.gapless, l.progress = h.Epoch, lines[0].seq, h.GaplessFrom, progress{lines[0].sent, h.Dropped}
	return nil
}

func (l *loader) loadSegment(path string, isLast bool) error {
	data, err := read(path)
	if err != nil {
		return err
	}
	lines, clean, cleanBytes := parseLines(data)
	if cleanBytes < len(data) || len(data) == 0 {
		// A power cut tears only what the head does not count yet, and so was never sent.
		if torn := isLast && l.headIntact && max(l.lastLoaded(), lastSeq(lines[:clean])) >= l.last; torn {
			lines = lines[:clean]
		} else {
			l.setAside(path, data)
		}
		data = nil
		for _, line := range lines {
			data = line.appendTo(data)
		}
		// If this fails, reading passes over the damage, and the next start finds it again.
		_ = renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(l.dir))
	}
	s := segment{path: path, last: lastSeq(lines), size: int64(len(data))}
	if s.last == 0 {
		_ = os.Remove(path)
		return nil
	}
	for i := 0; s.first == 0; i++ {
		s.first = lines[i].seq
	}
	if len(l.segments) > 0 {
		l.checkGapBefore(s.first)
	}
	l.segments, l.room = append(l.segments, s), segmentBytes-s.size
	l.last, l.sent = max(l.last, s.last), max(l.sent, lines[len(lines)-1].sent)
	return nil
}

func lastSeq(lines []line) uint64 {
	if len(lines) == 0 {
		return 0
	}
	return lines[len(lines)-1].seq
}

func (l *loader) lastLoaded() uint64 {
	if len(l.segments) == 0 {
		return 0
	}
	return l.segments[len(l.segments)-1].last
}

// checkGapBefore finds files that are gone, or were cut off between two lines.
func (l *loader) checkGapBefore(seq uint64) {
	if from := max(l.lastLoaded()+1, l.gapless); from < seq && len(l.damage) == 0 {
		l.damage = append(l.damage, fmt.Sprintf("events %d to %d are missing", from, seq-1))
	}
}

// setAside keeps a copy, in place of those from the time before, as far as the disk allows.
func (l *loader) setAside(path string, data []byte) {
	folder := filepath.Join(l.dir, damagedFolder)
	if len(l.damage) == 0 {
		_ = os.RemoveAll(folder)
	}
	if len(l.damage) < maxSetAside {
		copied := filepath.Join(folder, filepath.Base(path))
		_ = os.Mkdir(folder, 0o700)
		_ = os.WriteFile(copied, data, 0o600)
		l.damage = append(l.damage, copied+" is set aside")
	}
}

// loadLatest reads segments from the last that still has its header.
func (l *loader) loadLatest() error {
	var events []api.Event
	for i, complete := len(l.segments)-1, false; i >= 0 && !complete; i-- {
		data, err := read(l.segments[i].path)
		if err != nil {
			return err
		}
		lines, _, _ := parseLines(data)
		var h header
		complete = len(lines) > 0 && lines[0].seq == 0 && json.Unmarshal(lines[0].json, &h) == nil
		events = append(append(events, h.Latest...), decode(lines, 0, l.last, len(lines))...)
	}
	for _, event := range events {
		if event.Seq > l.latest[event.ZoneID].Seq {
			l.latest[event.ZoneID] = event
		}
	}
	return nil
}

// decode returns up to limit events, of those that follow from and do not follow to.
func decode(lines []line, from, to uint64, limit int) (events []api.Event) {
	for _, l := range lines {
		var event api.Event
		if l.seq > from && l.seq <= to && len(events) < limit && json.Unmarshal(l.json, &event) == nil {
			events = append(events, event)
		}
	}
	return events
}
