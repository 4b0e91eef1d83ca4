package daemon

import (
	"context"
	"slices"
	"time"

	"edged/internal/gallery"
)

// stuckAfter is how long one classification may take. A GPU that hangs has given way to the CPU by then.
const stuckAfter = 30 * time.Second

// classify gives the zones their turns, until ctx ends or a model fails on the CPU.
func (d *Daemon) classify(ctx context.Context) error {
	for ctx.Err() == nil {
		d.closeRetired()
		if z, c, m := d.takeTurn(); z == nil {
			select {
			case <-d.work:
			case <-ctx.Done():
			}
		} else if err := d.finishTurn(z, c, m); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (d *Daemon) takeTurn() (*zone, crop, *model) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// A zone whose crop is stale keeps its place, for the next one.
	now := time.Now()
	i := slices.IndexFunc(d.queue, func(z *zone) bool { return !z.crop.isStale(now) })
	if i < 0 {
		return nil, crop{}, nil
	}
	z, c := d.queue[i], *d.queue[i].crop
	d.queue, z.crop, d.busySince = slices.Delete(d.queue, i, i+1), nil, now
	signal(z.view.taken)
	return z, c, z.model
}

func (d *Daemon) finishTurn(z *zone, c crop, m *model) error {
	ranking, err := m.classifier.Classify(c.RGB)
	var seen gallery.Sighting
	d.mu.Lock()
	if d.busySince = (time.Time{}); err == nil && z.box == c.Box {
		seen = z.conclude(c, ranking)
	}
	d.mu.Unlock()
	if seen.RGB != nil && d.Settings.HTTPListen != "" {
		d.Gallery.Add(seen)
	}
	return err
}

func (d *Daemon) closeRetired() {
	d.mu.Lock()
	retired := d.retired
	d.retired = nil
	d.mu.Unlock()
	for _, m := range retired {
		m.close()
	}
}

func (d *Daemon) isStuck(now time.Time) bool {
	return !d.busySince.IsZero() && now.Sub(d.busySince) > stuckAfter
}

// Stuck reports whether a classification has stopped making progress.
func (d *Daemon) Stuck() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.isStuck(time.Now())
}
