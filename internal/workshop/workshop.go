// Package workshop carries out users' changes to a running daemon's zones, examples and models.
package workshop

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"

	"edged/internal/api"
	"edged/internal/daemon"
	"edged/internal/store"
)

// Workshop is safe for concurrent use.
type Workshop struct {
	Daemon *daemon.Daemon
	// TeachCommand returns `edged teach --json`, so that its memory and its failures are not the daemon's.
	TeachCommand func(ctx context.Context, examples, output string) *exec.Cmd

	// changing admits one change of the files at a time. installing admits one new model, from its first byte on.
	changing, installing sync.Mutex
}

// AddZone draws a zone.
func (w *Workshop) AddZone(ctx context.Context, camera string, change api.ZoneChange) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	return w.Daemon.Edit(ctx, func(draft *store.Draft) error { return draft.Add(camera, change) })
}

// ChangeZone takes the examples and earlier models along to a new name.
func (w *Workshop) ChangeZone(ctx context.Context, id api.ZoneID, change api.ZoneChange) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	state, renamed := w.Daemon.State, id
	if change.Name != nil {
		renamed.Zone = *change.Name
	}
	if renamed != id {
		if !w.installing.TryLock() {
			return errBusy
		}
		defer w.installing.Unlock()
	}
	err := w.Daemon.Edit(ctx, func(draft *store.Draft) error {
		if err := draft.Change(id, change); err != nil {
			return err
		}
		return state.Examples(id).CanMoveTo(state.Examples(renamed))
	})
	if err != nil || renamed == id {
		return err
	}
	return errors.Join(state.Examples(id).MoveTo(state.Examples(renamed)), w.moveHistory(id, renamed))
}

// RemoveZone deletes its examples and models too.
func (w *Workshop) RemoveZone(ctx context.Context, id api.ZoneID) error {
	if !w.installing.TryLock() {
		return errBusy
	}
	defer w.installing.Unlock()
	w.changing.Lock()
	defer w.changing.Unlock()
	if err := w.Daemon.Edit(ctx, func(draft *store.Draft) error { return draft.Remove(id) }); err != nil {
		return err
	}
	defer w.Daemon.State.PruneModels(w.Daemon.Settings.Model)
	return errors.Join(w.Daemon.State.Examples(id).RemoveAll(), w.moveHistory(id))
}

// WithExamples calls use with the examples of a zone that exists.
func (w *Workshop) WithExamples(id api.ZoneID, use func(store.Examples) error) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	if _, err := w.Daemon.Zone(id); err != nil {
		return err
	}
	return use(w.Daemon.State.Examples(id))
}

// Lesson tells what a zone has to be taught from.
func (w *Workshop) Lesson(id api.ZoneID) (lesson api.Lesson, err error) {
	err = w.WithExamples(id, func(examples store.Examples) (err error) {
		history, _ := w.Daemon.State.ReadHistory() // A swap reports the error.
		lesson.Tray, lesson.CanUndo = w.Daemon.Gallery.Tray(id), len(history.Zones[id.String()]) > 0
		lesson.Classes, err = examples.Classes()
		return err
	})
	return lesson, err
}

// AddExample stores a picture from the tray or the timeline, or else the present view. It returns the file's name.
func (w *Workshop) AddExample(ctx context.Context, id api.ZoneID, class, picture string) (name string, err error) {
	jpeg := w.Daemon.Gallery.Picture(picture)
	if picture == "" {
		jpeg, err = w.Daemon.Peek(ctx, id)
	} else if jpeg == nil {
		err = api.Mark(api.ErrNotFound, fmt.Errorf("the picture %q is no longer in memory", picture))
	}
	if err != nil {
		return "", err
	}
	err = w.WithExamples(id, func(examples store.Examples) (err error) {
		if name, err = examples.Add(class, jpeg); err == nil {
			w.Daemon.Gallery.Dismiss(picture)
		}
		return err
	})
	return name, err
}
