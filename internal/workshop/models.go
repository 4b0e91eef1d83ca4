package workshop

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"edged/internal/api"
	"edged/internal/store"
)

var errBusy = api.Mark(api.ErrConflict, errors.New("a model is being taught or swapped in: try again when it is done"))

// Teach makes a model from a zone's examples, and swaps it in.
func (w *Workshop) Teach(ctx context.Context, id api.ZoneID) (report api.Teaching, err error) {
	examples := string(w.Daemon.State.Examples(id))
	err = w.install(ctx, id, id.Zone+time.Now().UTC().Format("-20060102-150405"), func(path string) error {
		if _, err := os.Stat(examples); err != nil {
			return api.Mark(api.ErrInvalid, errors.New("the zone has no classes yet: name two or more, and add examples of each"))
		}
		var output, log bytes.Buffer
		command := w.TeachCommand(ctx, examples, path)
		command.Stdout, command.Stderr = &output, &log
		if err := command.Run(); err != nil {
			if _, reason, said := strings.Cut("\n"+log.String(), "\nedged: "); said {
				return api.Mark(api.ErrInvalid, errors.New(strings.NewReplacer(examples+"/", "", examples, "the zone").Replace(strings.TrimSpace(reason))))
			}
			return fmt.Errorf("teaching failed: %w", err)
		}
		// `edged teach` has synced the file, but not its folder.
		return errors.Join(json.Unmarshal(output.Bytes(), &report), store.SyncFolder(filepath.Dir(path)))
	})
	for i, suspect := range report.Suspects {
		report.Suspects[i].Path = strings.TrimPrefix(suspect.Path, examples+"/")
	}
	return report, err
}

var notInFileName = regexp.MustCompile(`^\.|[^\pL\pN_.-]+`)

// Use checks a model and swaps it in. name is what results will call it.
func (w *Workshop) Use(ctx context.Context, id api.ZoneID, name string, model io.Reader) error {
	name = fmt.Sprintf("%.48s", notInFileName.ReplaceAllString(name, "_"))
	return w.install(ctx, id, name, func(path string) error { return store.WriteFrom(path, model) })
}

// install has a model written, and leaves no trace if it is refused.
func (w *Workshop) install(ctx context.Context, id api.ZoneID, name string, write func(path string) error) error {
	if _, err := w.Daemon.Zone(id); err != nil {
		return err
	}
	if !w.installing.TryLock() {
		return errBusy
	}
	defer func() {
		w.changing.Lock()
		defer w.changing.Unlock()
		w.Daemon.State.PruneModels(w.Daemon.Settings.Model)
		w.installing.Unlock()
	}()
	model, err := w.Daemon.State.NewModel(name)
	if err == nil {
		err = write(w.Daemon.State.ModelPath(store.Zone{Model: model}))
	}
	if err != nil {
		return err
	}
	return w.swap(ctx, id, func(earlier []string, present string) ([]string, string, error) {
		return append(earlier, present), model, nil
	})
}

// Undo goes back to the model that a zone had before.
func (w *Workshop) Undo(ctx context.Context, id api.ZoneID) error {
	return w.swap(ctx, id, func(earlier []string, _ string) ([]string, string, error) {
		if len(earlier) == 0 {
			return nil, "", api.Mark(api.ErrConflict, fmt.Errorf("zone %s has no earlier model", id))
		}
		return earlier[:len(earlier)-1], earlier[len(earlier)-1], nil
	})
}

// swap gives a zone the model that choose picks, with the history that goes with it.
func (w *Workshop) swap(ctx context.Context, id api.ZoneID, choose func(earlier []string, present string) ([]string, string, error)) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	history, err := w.Daemon.State.ReadHistory()
	if err != nil {
		return err
	}
	err = w.Daemon.Edit(ctx, func(draft *store.Draft) error {
		zone, err := draft.Zone(id)
		if err != nil {
			return err
		}
		var model string
		if history.Zones[id.String()], model, err = choose(slices.Clone(history.Zones[id.String()]), zone.Model); err != nil {
			return err
		}
		history.Latest[id.String()] = model
		return draft.SetModel(id, model)
	})
	if err != nil {
		return err
	}
	return w.Daemon.State.WriteHistory(history)
}

// moveHistory follows a zone to its new names, of which it has one, or none if it is gone.
func (w *Workshop) moveHistory(id api.ZoneID, to ...api.ZoneID) error {
	history, err := w.Daemon.State.ReadHistory()
	if _, known := history.Latest[id.String()]; err != nil || !known {
		return err
	}
	for _, renamed := range to {
		history.Zones[renamed.String()], history.Latest[renamed.String()] = history.Zones[id.String()], history.Latest[id.String()]
	}
	delete(history.Zones, id.String())
	delete(history.Latest, id.String())
	return w.Daemon.State.WriteHistory(history)
}
