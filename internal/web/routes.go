package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"edged/internal/api"
	"edged/internal/gallery"
	"edged/internal/store"
)

const (
	maxEvents     = 1000
	maxModelBytes = 1 << 30
	uploadTimeout = 10 * time.Minute
)

// routes is the API of docs/api.md. Changes run under ctx, so that none is cut short by a phone that goes to sleep.
func (s Server) routes(ctx context.Context, mux *http.ServeMux) {
	const (
		camera = "/api/cameras/{camera}"
		zone   = camera + "/zones/{zone}"
		class  = zone + "/classes/{class}"
	)
	d, shop := s.Workshop.Daemon, s.Workshop
	mux.Handle("GET /metrics", metrics(d.Health))
	mux.Handle("GET /api/status", answer(func(*http.Request) (api.Health, error) { return d.Health(), nil }))
	mux.Handle("GET /api/events", answer(s.events))
	mux.Handle("GET /api/timeline", answer(s.timeline))
	mux.Handle("GET /api/pictures/{id}", picture(s.remembered))
	mux.Handle("DELETE /api/pictures/{id}", do(func(r *http.Request) error { d.Gallery.Dismiss(r.PathValue("id")); return nil }))

	live := picture(func(r *http.Request) ([]byte, error) { return d.Peek(r.Context(), zoneOf(r)) })
	mux.Handle("GET "+camera+"/picture", live)
	mux.Handle("POST "+camera+"/command", do(s.command))
	mux.Handle("POST "+camera+"/zones", doWith(func(r *http.Request, c api.ZoneChange) error { return shop.AddZone(ctx, r.PathValue("camera"), c) }))

	mux.Handle("GET "+zone, answer(func(r *http.Request) (api.Lesson, error) { return shop.Lesson(zoneOf(r)) }))
	mux.Handle("PATCH "+zone, doWith(func(r *http.Request, c api.ZoneChange) error { return shop.ChangeZone(ctx, zoneOf(r), c) }))
	mux.Handle("DELETE "+zone, do(func(r *http.Request) error { return shop.RemoveZone(ctx, zoneOf(r)) }))
	mux.Handle("GET "+zone+"/picture", live)
	mux.Handle("POST "+zone+"/teach", answer(func(r *http.Request) (api.Teaching, error) { return shop.Teach(ctx, zoneOf(r)) }))
	mux.Handle("POST "+zone+"/undo", answer(func(r *http.Request) (api.ModelInUse, error) { return s.modelAfter(r, shop.Undo(ctx, zoneOf(r))) }))
	mux.HandleFunc("PUT "+zone+"/model", func(w http.ResponseWriter, r *http.Request) { s.useModel(ctx, w, r) })

	mux.Handle("POST "+zone+"/classes", doWith(func(r *http.Request, to api.Named) error {
		return shop.WithExamples(zoneOf(r), func(e store.Examples) error { return e.AddClass(to.Name) })
	}))
	mux.Handle("PATCH "+class, doWith(func(r *http.Request, to api.Named) error {
		return shop.WithExamples(zoneOf(r), func(e store.Examples) error { return e.RenameClass(r.PathValue("class"), to.Name) })
	}))
	mux.Handle("DELETE "+class, do(func(r *http.Request) error {
		return shop.WithExamples(zoneOf(r), func(e store.Examples) error { return e.RemoveClass(r.PathValue("class")) })
	}))
	mux.Handle("POST "+class+"/examples", answer(func(r *http.Request) (added api.Named, err error) {
		added.Name, err = shop.AddExample(ctx, zoneOf(r), r.PathValue("class"), r.URL.Query().Get("picture"))
		return added, err
	}))
	mux.HandleFunc("GET "+class+"/examples/{example}", s.example)
	mux.Handle("PATCH "+class+"/examples/{example}", doWith(func(r *http.Request, to api.Relabel) error {
		return shop.WithExamples(zoneOf(r), func(e store.Examples) error { return e.Move(r.PathValue("class"), r.PathValue("example"), to.Class) })
	}))
	mux.Handle("DELETE "+class+"/examples/{example}", do(func(r *http.Request) error {
		return shop.WithExamples(zoneOf(r), func(e store.Examples) error { return e.Remove(r.PathValue("class"), r.PathValue("example")) })
	}))
}

func zoneOf(r *http.Request) api.ZoneID {
	return api.ZoneID{Camera: r.PathValue("camera"), Zone: r.PathValue("zone")}
}

func (s Server) events(r *http.Request) ([]api.Event, error) {
	after, err := number(r, "after", 0)
	limit, limitErr := number(r, "limit", maxEvents)
	if err = cmp.Or(err, limitErr); err != nil {
		return nil, err
	}
	return s.Workshop.Daemon.Outbox.After(after, int(min(limit, maxEvents)))
}

// timeline has the newest event first.
func (s Server) timeline(*http.Request) ([]api.Moment, error) {
	d := s.Workshop.Daemon
	health, _ := d.Outbox.Health()
	events, err := d.Outbox.After(health.Seq-min(health.Seq, gallery.MaxMoments), gallery.MaxMoments)
	moments := []api.Moment{}
	for _, event := range slices.Backward(events) {
		moment := api.Moment{Event: event}
		if d.Gallery.Picture(event.ID) != nil {
			moment.Picture = event.ID
		}
		moments = append(moments, moment)
	}
	return moments, err
}

func (s Server) remembered(r *http.Request) ([]byte, error) {
	if jpeg := s.Workshop.Daemon.Gallery.Picture(r.PathValue("id")); jpeg != nil {
		return jpeg, nil
	}
	return nil, api.Mark(api.ErrNotFound, errors.New("the picture is no longer in memory"))
}

func (s Server) command(r *http.Request) error {
	payload, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBodyBytes))
	if err != nil {
		return err
	}
	return s.Workshop.Daemon.Command(r.PathValue("camera"), bytes.TrimSpace(payload))
}

func (s Server) useModel(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(uploadTimeout)) // Fails only for a closed connection.
	answer(func(r *http.Request) (api.ModelInUse, error) {
		if r.ContentLength > maxModelBytes {
			return api.ModelInUse{}, &http.MaxBytesError{Limit: maxModelBytes}
		}
		name := cmp.Or(r.URL.Query().Get("name"), r.PathValue("zone"))
		return s.modelAfter(r, s.Workshop.Use(ctx, zoneOf(r), name, http.MaxBytesReader(w, r.Body, maxModelBytes)))
	})(w, r)
}

func (s Server) modelAfter(r *http.Request, swapErr error) (api.ModelInUse, error) {
	zone, err := s.Workshop.Daemon.Zone(zoneOf(r))
	return api.ModelInUse{Model: zone.Model}, cmp.Or(swapErr, err)
}

func (s Server) example(w http.ResponseWriter, r *http.Request) {
	var path string
	err := s.Workshop.WithExamples(zoneOf(r), func(e store.Examples) (err error) {
		path, err = e.Path(r.PathValue("class"), r.PathValue("example"))
		return err
	})
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Cache-Control", "private, no-cache")
	http.ServeFile(w, r, path)
}
