// Package outbox numbers a device's events, and keeps them on disk, in order and within a bound.
// While the disk fails it keeps them in memory.
package outbox

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"edged/internal/api"
	"edged/internal/wake"
)

// Outbox is safe for concurrent use. Only Run, After and Next wait for the disk.
type Outbox struct {
	dir    string
	log    *slog.Logger
	writer writer
	// added wakes Run, and numbered wakes Next.
	added, numbered chan struct{}

	mu sync.Mutex
	// An event is waiting until it has its number. Then it is in one of the segments, or unsaved.
	waiting  []api.Event
	segments []segment
	unsaved  []api.Event
	epoch    string
	last     uint64
	progress
	latest map[api.ZoneID]api.Event
	// failure is why the last write failed, and warning why the next may.
	failure, warning error
	damage           string
	damageAt         time.Time
}

// damageShown is how long health tells of damage that has been mended.
const damageShown = 24 * time.Hour

// Open reads the outbox in dir, which may take up to limit bytes. It cannot fail: Health says what is wrong.
func Open(dir string, limit int64, log *slog.Logger) *Outbox {
	d := &disk{dir: dir, limit: limit, latest: map[api.ZoneID]api.Event{}, gapless: 1}
	o := &Outbox{dir: dir, log: log, added: make(chan struct{}, 1), numbered: make(chan struct{}, 1), latest: map[api.ZoneID]api.Event{}}
	damage, err := d.load()
	if err != nil {
		o.writer = newWriter(d, fmt.Errorf("%w; mend that and restart edged", err))
	} else {
		o.writer = newWriter(d, nil)
		o.segments, o.epoch, o.last, o.progress, o.latest = append(o.segments, d.segments...), d.epoch, d.last, d.progress, maps.Clone(d.latest)
	}
	if o.epoch == "" {
		o.epoch = newEpoch()
	}
	if len(damage) > 0 {
		o.damage = "the outbox was damaged (" + strings.Join(damage, ", ") + "); the events that could be read are kept, and new ones have a new epoch"
		o.damageAt = time.Now()
		log.Error(o.damage)
	}
	return o
}

func newEpoch() string { return strings.ToLower(rand.Text()[:10]) }

// Add queues an event, and returns the id that it has given it.
func (o *Outbox) Add(event api.Event) string {
	event.ID, event.Time = strings.ToLower(rand.Text()), event.Time.UTC()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.waiting, o.latest[event.ZoneID] = append(o.waiting, event), event
	wake.Up(o.added)
	return event.ID
}

// Latest returns a zone's last event, also from before a restart. It is zero if there was none.
func (o *Outbox) Latest(zone api.ZoneID) api.Event {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.latest[zone]
}

// After returns up to limit of the events that follow seq, sent or not.
func (o *Outbox) After(seq uint64, limit int) ([]api.Event, error) {
	o.mu.Lock()
	segments, unsaved := o.segments, o.unsaved // Neither is changed in place.
	o.mu.Unlock()
	events := []api.Event{}
	for _, s := range segments {
		if s.last <= seq || len(events) == limit {
			continue
		}
		data, err := read(s.path)
		if err != nil {
			return nil, err
		}
		lines, _, _ := parseLines(data)
		events, seq = append(events, decode(lines, seq, s.last, limit-len(events))...), s.last
	}
	unsaved = after(unsaved, seq)
	return append(events, unsaved[:min(len(unsaved), limit-len(events))]...), nil
}

// Next waits for events that have not been sent, and returns up to limit of the oldest. It is for one caller.
func (o *Outbox) Next(ctx context.Context, limit int) ([]api.Event, error) {
	for {
		o.mu.Lock()
		sent := o.sent
		o.mu.Unlock()
		events, err := detach(ctx, func() ([]api.Event, error) { return o.After(sent, limit) })
		if err != nil || len(events) > 0 {
			return events, err
		}
		select {
		case <-o.numbered:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Sent records that the broker has acknowledged an event. Any before it that were not sent are gone.
func (o *Outbox) Sent(seq uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if seq > o.sent {
		o.progress = progress{seq, o.dropped + seq - o.sent - 1}
		wake.Up(o.added)
	}
}

// Health returns the figures, and what is wrong.
func (o *Outbox) Health() (h api.OutboxHealth, problems []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	h = api.OutboxHealth{Epoch: o.epoch, Seq: o.last, Bytes: size(o.segments), OnDisk: o.failure == nil}
	h.Backlog = uint64(len(after(o.unsaved, o.sent)))
	for _, s := range o.segments {
		h.Backlog += s.last - min(s.last, max(o.sent, s.first-1))
	}
	gone := o.last - min(o.last, o.sent+h.Backlog)
	h.Dropped = o.dropped + gone
	if o.failure != nil {
		problems = append(problems, o.describeFailure())
	} else if o.warning != nil {
		problems = append(problems, o.describeWarning(o.warning))
	}
	if o.damage != "" && time.Since(o.damageAt) < damageShown {
		problems = append(problems, o.damage)
	}
	if gone > 0 && h.Backlog > 0 {
		problems = append(problems, "the outbox has had to drop events that were not sent")
	}
	return h, problems
}

func (o *Outbox) describeFailure() string {
	return fmt.Sprintf("events are kept only in memory, as %s cannot take them: %v", o.dir, o.failure)
}

func (o *Outbox) describeWarning(err error) string {
	return fmt.Sprintf("%s may take no more events: %v", o.dir, err)
}

// detach returns when ctx ends, even if the call hangs on a disk.
func detach[T any](ctx context.Context, call func() (T, error)) (value T, err error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := call()
		done <- outcome{value, err}
	}()
	select {
	case o := <-done:
		return o.value, o.err
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}
