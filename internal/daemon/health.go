package daemon

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"edged/infer"
	"edged/internal/api"
)

// healthRefresh is how often the health topic's figures are brought up to date.
const healthRefresh = 30 * time.Second

// announcedHealth is when the health topic was last set, and the gist of what it said.
type announcedHealth struct {
	at   time.Time
	gist string
}

// Health tells how everything is doing.
func (d *Daemon) Health() api.Health {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.health()
}

func (d *Daemon) health() api.Health {
	h := api.Health{
		Device: d.Publisher.Topics.Device, Started: time.Now().Add(-time.Since(d.started)).UTC().Round(time.Second),
		Problems: []string{}, Accelerator: string(infer.GPU), ClockSynced: clockSynced(),
	}
	for _, v := range d.views {
		v.addHealth(&h)
	}
	for _, m := range d.models {
		m.addHealth(&h)
	}
	if d.refused != nil {
		h.Problems = append(h.Problems, "the old zones and models stay in use: "+d.refused.Error())
	}
	var ofBroker, ofOutbox []string
	h.Broker, ofBroker = d.Publisher.Health()
	h.Outbox, ofOutbox = d.Outbox.Health()
	h.Problems = append(h.Problems, slices.Concat(ofBroker, ofOutbox, d.Memory.Problems(), d.Problems())...)
	return h
}

func (v *view) addHealth(h *api.Health) {
	c := api.CameraHealth{
		Name: v.Name, Source: v.Source.String(), Status: v.status(),
		OnlyWhenAsked: v.onlyWhenAsked(), HardwareDecoder: v.online && v.hardware, Failures: v.failures, DroppedFrames: v.dropped,
	}
	if v.failure != nil {
		h.Problems = append(h.Problems, fmt.Sprintf("camera %s is offline: %v", v.Name, v.failure))
	}
	for _, z := range v.zones {
		c.Zones = append(c.Zones, z.health())
		if z.late {
			h.Problems = append(h.Problems, fmt.Sprintf("zone %s is over a minute late: use fewer zones or a smaller model", z.ZoneID))
		}
	}
	h.Cameras = append(h.Cameras, c)
}

// Zone tells how one zone is doing.
func (d *Daemon) Zone(id api.ZoneID) (api.ZoneHealth, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	z, err := d.zone(id)
	if err != nil {
		return api.ZoneHealth{}, err
	}
	return z.health(), nil
}

func (z *zone) health() api.ZoneHealth {
	h := api.ZoneHealth{
		Name: z.ZoneID.Zone, Title: z.Title, Active: z.Active, Box: api.Box{z.Area.Left, z.Area.Top, z.Area.Width, z.Area.Height}, State: z.published,
		Model: z.model.Name, Topic: z.view.d.Publisher.Topics.Label(z.Camera, z.ZoneID.Zone),
		Classifications: z.classifications, Events: z.events, LatencyMS: z.result.LatencyMS,
	}
	if h.Since = h.Since.UTC(); z.view.online && z.result.Label != "" {
		h.Seen = &api.Seen{Label: z.result.Label, Confidence: z.result.Confidence}
	}
	return h
}

func (m *model) addHealth(h *api.Health) {
	entry := api.ModelHealth{Name: m.Name, Accelerator: string(m.Accelerator()), Reason: m.Reason}
	if failure := m.classifier.GPUFailure(); failure != nil {
		entry.Accelerator, entry.Reason = string(infer.CPU), failure.Error()
		h.Problems = append(h.Problems, fmt.Sprintf("model %s has moved to the CPU, as %v: a reload tries the GPU again", m.Name, failure))
	}
	if h.Models = append(h.Models, entry); entry.Accelerator != string(infer.GPU) {
		h.Accelerator = entry.Accelerator
	}
}

// announceHealth sets the topic if more has changed than figures and labels, or if it is due.
func (d *Daemon) announceHealth(now time.Time) {
	if d.models == nil {
		return
	}
	h := d.health()
	var gist strings.Builder
	fmt.Fprint(&gist, h.Problems, h.Models, h.ClockSynced, h.Broker.Connected, h.Broker.Connections, h.Outbox.Backlog > 1)
	for _, c := range h.Cameras {
		gist.WriteString(c.Status)
		for _, z := range c.Zones {
			fmt.Fprint(&gist, z.Topic, z.Model, z.Label == api.Unavailable)
		}
	}
	if gist.String() != d.announced.gist || now.Sub(d.announced.at) >= healthRefresh {
		d.announced = announcedHealth{now, gist.String()}
		d.Publisher.SetHealth(h)
	}
}
