package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"edged/infer"
	"edged/internal/api"
	"edged/internal/text"
)

type modelCommands struct {
	Use  useCommand  `cmd:"" help:"Check a model and swap it in, in the running daemon."`
	Undo undoCommand `cmd:"" help:"Go back to the model that a zone had before."`
}

type zoneFlag struct {
	envFileFlag
	Zone zoneName `help:"The zone, such as main/all." placeholder:"CAMERA/ZONE" required:""`
}

type zoneName api.ZoneID

func (z *zoneName) UnmarshalText(text []byte) error {
	if z.Camera, z.Zone, _ = strings.Cut(string(text), "/"); !api.IsName(z.Camera) || !api.IsName(z.Zone) {
		return errors.New("name the zone as CAMERA/ZONE, as `edged status` lists them")
	}
	return nil
}

func (f zoneFlag) report(inUse api.ModelInUse, err error) error {
	if err == nil {
		_, err = fmt.Printf("%s now uses %s\n", api.ZoneID(f.Zone), text.Printable(inUse.Model))
	}
	return err
}

type useCommand struct {
	zoneFlag
	File string `arg:"" help:"The .tflite model. The daemon keeps a copy."`
}

func (c useCommand) Run(ctx context.Context) error {
	s, err := newSetup(c.path())
	if err != nil {
		return err
	}
	// Opening it here names the user's own file in an error, and spares the upload.
	model, err := infer.Open(c.File)
	if err != nil {
		return err
	}
	model.Close()
	return c.report(s.client().UseModel(ctx, api.ZoneID(c.Zone), model.Name, c.File))
}

type undoCommand struct{ zoneFlag }

func (c undoCommand) Run(ctx context.Context) error {
	s, err := newSetup(c.path())
	if err != nil {
		return err
	}
	return c.report(s.client().UndoModel(ctx, api.ZoneID(c.Zone)))
}
