package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"edged/internal/api"
	"edged/internal/text"
)

type statusCommand struct {
	envFileFlag
	JSON bool `help:"Print JSON, as on the health topic."`
}

func (c statusCommand) Run(ctx context.Context) error {
	s, err := newSetup(c.path())
	if err != nil {
		return err
	}
	h, err := s.client().Status(ctx)
	if err != nil {
		return err
	}
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(h)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i := range cells {
			cells[i] = text.Printable(cells[i])
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row("device", h.Device, "running since "+h.Started.Local().Format(time.DateTime))
	for _, camera := range h.Cameras {
		row("camera", camera.Name, camera.Status+", "+camera.Source)
		for _, zone := range camera.Zones {
			row("  zone", zone.Name, fmt.Sprintf("%s, since %s, by %s", describe(zone.State), zone.Since.Local().Format(time.DateTime), zone.Model))
		}
	}
	for _, model := range h.Models {
		row("model", model.Name, fmt.Sprintf("on the %s: %s", model.Accelerator, model.Reason))
	}
	row("broker", map[bool]string{true: "connected", false: "offline"}[h.Broker.Connected], h.Broker.Address)
	row("outbox", map[bool]string{true: "on disk", false: "in memory"}[h.Outbox.OnDisk], fmt.Sprintf("backlog %d, dropped %d, last event %d, %s",
		h.Outbox.Backlog, h.Outbox.Dropped, h.Outbox.Seq, humanize.IBytes(uint64(h.Outbox.Bytes))))
	for _, problem := range h.Problems {
		row("PROBLEM", problem)
	}
	return table.Flush()
}

// describe gives a label with its confidence, if it has one.
func describe(state api.State) string {
	if state.Label == api.Unavailable || state.Label == api.Unknown {
		return state.Label
	}
	return fmt.Sprintf("%s  %.0f%%", state.Label, 100*state.Confidence)
}
