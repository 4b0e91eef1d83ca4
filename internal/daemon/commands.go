package daemon

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"edged/internal/api"
	"edged/internal/store"
	"edged/internal/wake"
)

const (
	maxCommandBytes = 1024
	// maxLooks bounds the looks that wait for one zone.
	maxLooks = 1000
)

// look is a request that awaits a zone's answer.
type look struct {
	number int
	id     json.RawMessage
	asked  time.Time
}

var textOrNumber = regexp.MustCompile(`^["0-9-]`)

func parseCommand(payload []byte) (c api.Command, err error) {
	if len(payload) > maxCommandBytes {
		return c, fmt.Errorf("a command may have up to %d bytes", maxCommandBytes)
	}
	if payload = bytes.TrimSpace(bytes.ToValidUTF8(payload, []byte("?"))); !bytes.HasPrefix(payload, []byte("{")) {
		c.Command = strings.Trim(string(payload), `"`)
	} else if err := json.Unmarshal(payload, &c); err != nil {
		return c, fmt.Errorf("the command is not valid JSON: %w", err)
	}
	if c.ID == nil {
		c.ID = c.RequestID
	}
	if c.ID == nil || string(c.ID) == "null" {
		c.ID = json.RawMessage(strconv.Quote(strings.ToLower(rand.Text())))
	}
	c.Command = strings.ToLower(c.Command)
	if !slices.Contains([]string{api.Pause, api.Resume, api.Look}, c.Command) || !textOrNumber.Match(c.ID) {
		return c, errors.New(`use pause, resume, look, or {"command":"look","id":"…"}`)
	}
	return c, nil
}

// obey takes a command from the broker, where there is nobody to return an error to.
func (d *Daemon) obey(camera string, payload []byte) {
	if err := d.Command(camera, payload); err != nil {
		d.badCommands.Do(func() { d.Log.Warn("ignoring a command", "camera", camera, "cause", err) })
	}
}

// Command carries out a command to a camera. A look's answers follow over MQTT.
func (d *Daemon) Command(camera string, payload []byte) error {
	c, err := parseCommand(payload)
	if err != nil {
		return api.Mark(api.ErrInvalid, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch v, err := d.view(camera); {
	case err != nil:
		return err
	case c.Command == api.Look:
		v.look(c.ID)
	case v.paused != (c.Command == api.Pause) && !d.stopped:
		v.togglePause()
	}
	return nil
}

// togglePause ends the worker for a pause, so that the camera is not even read.
func (v *view) togglePause() {
	v.paused, v.failure = !v.paused, nil
	v.interrupt()
	wake.Up(v.resumed)
	v.withdraw("the camera is paused")
	v.d.Log.Info("the camera is "+map[bool]string{true: "paused", false: "resumed"}[v.paused], "camera", v.Name)
	var paused []string
	for _, other := range v.d.views {
		if other.paused {
			paused = append(paused, other.Name)
		}
	}
	v.d.Memory.Update(func(r *store.Remembered) { r.Paused = paused })
}

// look waits for a camera that is being opened, but not for one that has failed.
func (v *view) look(id json.RawMessage) {
	possible := !v.paused && v.failure == nil && !v.d.stopped
	for _, z := range v.zones {
		switch {
		case !possible:
			v.d.Publisher.Answer(z.ZoneID, api.Answer{RequestID: id, Error: "the camera is " + v.status()})
		case len(z.looks) == maxLooks:
			v.d.Publisher.Answer(z.ZoneID, api.Answer{RequestID: id, Error: fmt.Sprintf("%d looks are waiting already", maxLooks)})
		default:
			z.looks = append(z.looks, look{v.asked + 1, id, time.Now()})
		}
	}
	if possible {
		v.askForFrame()
	}
}

func (v *view) askForFrame() {
	v.asked++
	wake.Up(v.urgent)
}

// looksUntil counts the oldest looks, up to the first that meets the condition.
func (z *zone) looksUntil(condition func(look) bool) int {
	if i := slices.IndexFunc(z.looks, condition); i >= 0 {
		return i
	}
	return len(z.looks)
}

func (z *zone) answerLooks(upTo int, result api.Result) {
	z.reply(z.looksUntil(func(l look) bool { return l.number > upTo }), api.Answer{Result: &result})
}

func (z *zone) expireLooks(now time.Time) {
	z.refuseLooks(z.looksUntil(func(l look) bool { return now.Sub(l.asked) <= lateAfter }), "the classification is a minute late")
}

func (z *zone) refuseLooks(count int, reason string) { z.reply(count, api.Answer{Error: reason}) }

// reply is the one way out for a look, which so gets exactly one answer.
func (z *zone) reply(count int, answer api.Answer) {
	for _, l := range z.looks[:count] {
		answer.RequestID = l.id
		z.view.d.Publisher.Answer(z.ZoneID, answer)
	}
	z.looks = slices.Delete(z.looks, 0, count)
}
