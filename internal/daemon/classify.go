package daemon

import (
	"context"
	"slices"
	"time"

	"edged/internal/api"
	"edged/internal/gallery"
	"edged/internal/wake"
)

const (
	// stuckAfter is how long one classification may take. A GPU that hangs has given way to the CPU by then.
	stuckAfter = 30 * time.Second
	// A zone keeps up to mostPassed crops to go back to, while those of all zones would take less than longestGoingBack.
	mostPassed, longestGoingBack = 8, 300 * time.Millisecond
)

// turn is a zone's crop, after those that were passed over.
type turn struct {
	zone  *zone
	model *model
	crops []crop
}

// classify gives the zones their turns, until ctx ends or a model fails on the CPU.
func (d *Daemon) classify(ctx context.Context) error {
	for ctx.Err() == nil {
		d.closeRetired()
		if t := d.takeTurn(); t == nil {
			select {
			case <-d.work:
			case <-ctx.Done():
			}
		} else if err := d.finishTurn(t); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// takeTurn returns nil if nothing needs classifying.
func (d *Daemon) takeTurn() *turn {
	d.mu.Lock()
	defer d.mu.Unlock()
	for now := time.Now(); ; {
		// A zone whose crop is stale keeps its place, for the next one.
		i := slices.IndexFunc(d.queue, func(z *zone) bool { return !z.crop.isStale(now) })
		if i < 0 {
			return nil
		}
		z, c := d.queue[i], *d.queue[i].crop
		d.queue, z.crop, z.passed = slices.Delete(d.queue, i, i+1), nil, append(z.passed, c)
		wake.Up(z.view.taken)
		if !d.canPassOver(z, c) {
			t := &turn{z, z.model, z.passed}
			z.passed, d.busySince = nil, now
			return t
		}
		z.due = time.Time{}
	}
}

// canPassOver is for the last of the zone's passed crops.
func (d *Daemon) canPassOver(z *zone, c crop) bool {
	var goingBack time.Duration
	for _, v := range d.views {
		for _, other := range v.zones {
			goingBack += time.Duration(len(other.passed)) * other.model.latency
		}
	}
	return c.look == 0 && len(z.passed) <= mostPassed && goingBack < longestGoingBack &&
		time.Duration(z.view.FPS) < z.patience() && z.watch.CanPassOver(c.captured)
}

// finishTurn classifies the newest crop, and goes back through the others to where the steady label was last true.
func (d *Daemon) finishTurn(t *turn) error {
	var rankings []api.Ranking
	for i, done := len(t.crops)-1, false; !done; i-- {
		began := time.Now()
		ranking, err := t.model.classifier.Classify(t.crops[i].RGB)
		if err != nil {
			return err
		}
		rankings = slices.Insert(rankings, 0, ranking)
		d.mu.Lock()
		t.model.timed(time.Since(began))
		done = i == 0 || t.zone.watch.Confirms(ranking) || t.crops[i-1].isStale(time.Now())
		d.mu.Unlock()
	}
	for _, seen := range d.conclude(t.zone, t.crops[len(t.crops)-len(rankings):], rankings) {
		if d.Settings.HTTPListen != "" {
			d.Gallery.Add(seen)
		}
	}
	return nil
}

func (d *Daemon) conclude(z *zone, crops []crop, rankings []api.Ranking) (seen []gallery.Sighting) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.busySince = time.Time{}
	for i, c := range crops {
		if z.box == c.Box {
			seen = append(seen, z.conclude(c, rankings[i]))
		}
	}
	return seen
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
