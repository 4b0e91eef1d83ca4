package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"edged/camera/wire"
	"edged/internal/api"
	"edged/internal/wake"
)

const (
	previewWidth = 960
	// peekInterval is the longest that a peek waits for a look, at any rate.
	peekInterval = 200 * time.Millisecond
	peekTimeout  = 10 * time.Second
)

// peek is a request for a picture. The worker makes none for the page while there is no such request.
type peek struct {
	// zone is nil for the whole picture.
	zone    *zone
	asked   time.Time
	picture chan []byte
}

// Peek returns a JPEG of a zone as it is now, or of the camera's whole picture if the zone is empty.
func (d *Daemon) Peek(ctx context.Context, id api.ZoneID) ([]byte, error) {
	v, p, err := d.startPeek(id)
	if err != nil {
		return nil, err
	}
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		v.peeks = slices.DeleteFunc(v.peeks, func(other *peek) bool { return other == p })
	}()
	select {
	case picture := <-p.picture:
		return picture, nil
	case <-time.After(peekTimeout):
		return nil, api.Mark(api.ErrConflict, errors.New("the camera has sent no picture"))
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (d *Daemon) startPeek(id api.ZoneID) (*view, *peek, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	v, err := d.view(id.Camera)
	p := &peek{asked: time.Now(), picture: make(chan []byte, 1)}
	if err == nil && id.Zone != "" {
		p.zone, err = d.zone(id)
	}
	if err != nil {
		return nil, nil, err
	}
	if !v.online {
		return nil, nil, api.Mark(api.ErrConflict, fmt.Errorf("the camera is %s", v.status()))
	}
	v.peeks = append(v.peeks, p)
	wake.Up(v.urgent)
	return v, p, nil
}

// planPeeks adds what the peeks need to a plan that has a box for each zone.
func (v *view) planPeeks(plan *wire.Plan) {
	for _, p := range v.peeks {
		if plan.Interval == wire.OnlyWhenAsked || plan.Interval > peekInterval {
			plan.Interval = peekInterval
		}
		if i := slices.Index(v.zones, p.zone); i >= 0 {
			plan.Boxes[i].Always, plan.Boxes[i].SnapshotSide = true, snapshotSide
		} else if p.zone == nil {
			plan.PreviewWidth = previewWidth
		}
	}
}

// servePeeks gives an example only a frame from after the tap.
func (v *view) servePeeks(reply wire.Reply) {
	v.peeks = slices.DeleteFunc(v.peeks, func(p *peek) bool {
		picture := reply.Preview
		if p.zone != nil {
			i := slices.IndexFunc(reply.Crops, func(c wire.Crop) bool { return c.Box == p.zone.box })
			if i < 0 || reply.Captured.Before(p.asked) {
				return false
			}
			picture = reply.Crops[i].JPEG
		}
		if picture != nil {
			p.picture <- picture
		}
		return picture != nil
	})
}
