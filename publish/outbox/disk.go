package outbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"edged/internal/api"
)

const (
	segmentBytes = 256 << 10
	headBytes    = 256
	// maxLatest bounds a header, at twice the zones that a device may have.
	maxLatest = 512
)

// segment is a file of events, named after the first that it was given.
type segment struct {
	path        string
	first, last uint64
	size        int64
}

// progress is how far the broker has got.
type progress struct{ sent, dropped uint64 }

// disk is the outbox's folder. An event costs it one page of a segment and one of the head.
type disk struct {
	dir   string
	limit int64
	lock  *os.File

	segments []segment
	epoch    string
	last     uint64
	gapless  uint64
	progress
	latest map[api.ZoneID]api.Event
	// written is the head as this process has last stored it.
	written head
	// room is how many more bytes the last segment takes.
	room int64
}

var errInUse = errors.New("another edged of the same name is using it")

// claim locks the folder for the life of the process. A folder that was missing is made.
func (d *disk) claim(existed bool) error {
	if !existed {
		if err := os.MkdirAll(filepath.Dir(d.dir), 0o700); err != nil {
			return err
		}
		// Fails if a folder has appeared since, which has not been read.
		if err := os.Mkdir(d.dir, 0o700); err != nil {
			return err
		}
		syncPath(filepath.Dir(d.dir))
	}
	folder, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return errors.Join(errInUse, folder.Close())
	}
	d.lock = folder
	return nil
}

// store makes the events that it lacks durable. Progress alone is not synced: losing it only repeats events.
func (d *disk) store(events []api.Event, epoch string, p progress) error {
	if d.lock == nil {
		if err := d.claim(false); err != nil {
			return err
		}
	}
	events = after(events, d.last)
	next := head{formatVersion, epoch, d.gapless, p.dropped}
	if len(events) == 0 && next == d.written && p == d.progress {
		return nil
	}
	// The first write is synced too: a daemon that was killed may have left events that the head does not count.
	durable := len(events) > 0 || epoch != d.written.Epoch
	d.progress, d.written = p, head{}
	for len(events) > 0 {
		stored, err := d.extend(events)
		if err != nil {
			return err
		}
		events = events[stored:]
	}
	next.GaplessFrom = d.gapless
	text := newLine(d.last, d.sent, next).appendTo(make([]byte, 0, headBytes))
	if err := d.write("head", text[:headBytes], 0, durable); err != nil {
		return err
	}
	d.written = next
	return nil
}

// extend writes as many of the events as one segment takes, and returns their number.
func (d *disk) extend(events []api.Event) (int, error) {
	tail, kept, room := d.tailFor(events[0].Seq)
	var data []byte
	if tail.size == 0 {
		latest := slices.SortedFunc(maps.Values(d.latest), func(a, b api.Event) int { return cmp.Compare(b.Seq, a.Seq) })
		data = newLine(0, d.sent, header{formatVersion, latest[:min(len(latest), maxLatest)]}).appendTo(nil)
		room += int64(len(data))
	}
	count := 0
	for ; count < len(events) && int64(len(data)) < room; count++ {
		data = newLine(events[count].Seq, d.sent, events[count]).appendTo(data)
	}
	for len(kept) > 0 && size(kept)+tail.size+int64(len(data))+headBytes > d.limit {
		if err := os.Remove(kept[0].path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return 0, err
		}
		kept, d.segments = kept[1:], d.segments[1:]
	}
	if err := d.write(filepath.Base(tail.path), data, tail.size, true); err != nil {
		return 0, err
	}
	if events[0].Seq != d.last+1 {
		d.gapless = events[0].Seq
	}
	tail.last, tail.size = events[count-1].Seq, tail.size+int64(len(data))
	d.segments, d.last, d.room = slices.Concat(kept, []segment{tail}), tail.last, room-int64(len(data))
	for _, event := range events[:count] {
		d.latest[event.ZoneID] = event
	}
	return count, nil
}

// tailFor returns the segment that an event goes into, those before it, and its room.
func (d *disk) tailFor(seq uint64) (tail segment, before []segment, room int64) {
	if n := len(d.segments); n > 0 && d.room > 0 && d.segments[n-1].last+1 == seq {
		// The file may have been deleted or cut while it was in use.
		if info, err := os.Stat(d.segments[n-1].path); err == nil && info.Size() >= d.segments[n-1].size {
			return d.segments[n-1], d.segments[:n-1], d.room
		}
	}
	return segment{path: filepath.Join(d.dir, fmt.Sprintf("%016d%s", seq, segmentExtension)), first: seq}, d.segments, segmentBytes
}

// write puts data at an offset. It opens the file each time, so that none is held on a disk that is to be remounted.
func (d *disk) write(name string, data []byte, offset int64, durable bool) error {
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(d.dir, name), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, offset)
	if end := offset + int64(len(data)); err == nil && before.Size() > end {
		err = file.Truncate(end)
	}
	if err == nil && durable {
		err = file.Sync()
	}
	switch {
	case err != nil && before.Size() == 0:
		_ = os.Remove(file.Name()) // The next start would take the remnant for damage.
	case err != nil && offset > 0:
		_ = file.Truncate(offset) // Likewise.
	case before.Size() == 0:
		syncPath(d.dir)
	}
	return err
}

// syncPath makes a file, or a new name in a folder, durable, on the file systems that can.
func syncPath(path string) {
	if file, err := os.Open(path); err == nil {
		_ = file.Sync()
		file.Close()
	}
}

func size(segments []segment) (total int64) {
	for _, s := range segments {
		total += s.size
	}
	return total
}

// after returns those of the ordered events that follow seq.
func after(events []api.Event, seq uint64) []api.Event {
	skipped, _ := slices.BinarySearchFunc(events, seq+1, func(e api.Event, seq uint64) int { return cmp.Compare(e.Seq, seq) })
	return events[skipped:]
}
