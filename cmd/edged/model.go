package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"edged/infer"
	"edged/internal/api"
	"edged/internal/text"
	"edged/models"
)

type modelCommands struct {
	Use  useCommand  `cmd:"" help:"Check a model and swap it in, in the running daemon."`
	Undo undoCommand `cmd:"" help:"Go back to the model that a zone had before."`
	Pack packCommand `cmd:"" help:"Put labels and an input range into someone else's model, so that the one file is enough."`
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

// selfContained returns a model's name, and its file with the hints packed into it.
func selfContained(path string, flags hintFlags) (name string, data []byte, err error) {
	model, err := infer.Open(path, infer.Hints{Labels: flags.Labels, Range: flags.InputRange})
	if err != nil {
		return "", nil, err
	}
	defer model.Close()
	switch {
	case flags == hintFlags{}:
		return model.Name, bytes.Clone(model.Bytes()), nil
	case model.Outline.Own:
		return "", nil, fmt.Errorf("%s carries edged's own labels and recipe, and takes no others", path)
	}
	data, err = models.Pack(model.Bytes(), model.Card)
	return model.Name, data, err
}

type useCommand struct {
	zoneFlag
	hintFlags
	File string `arg:"" help:"The .tflite model. The daemon keeps a copy."`
}

func (c useCommand) Run(ctx context.Context) error {
	s, err := newSetup(c.path())
	if err != nil {
		return err
	}
	name, data, err := selfContained(c.File, c.hintFlags)
	if err != nil {
		return err
	}
	return c.report(s.client().UseModel(ctx, api.ZoneID(c.Zone), name, data))
}

type packCommand struct {
	hintFlags
	File   string `arg:"" help:"The .tflite model."`
	Output string `help:"The file to write." placeholder:"FILE" required:"" short:"o"`
}

func (c packCommand) Validate() error {
	if c.hintFlags == (hintFlags{}) {
		return errors.New("give --labels, --input-range or both")
	}
	if filepath.Ext(c.Output) != ".tflite" {
		return errors.New("give -o a name such as model.tflite")
	}
	return nil
}

func (c packCommand) Run() error {
	err := writeOutput(c.Output, func() (data []byte, err error) {
		_, data, err = selfContained(c.File, c.hintFlags)
		return data, err
	})
	if err != nil {
		return err
	}
	_, err = fmt.Println("wrote", text.Printable(c.Output))
	return err
}

type undoCommand struct{ zoneFlag }

func (c undoCommand) Run(ctx context.Context) error {
	s, err := newSetup(c.path())
	if err != nil {
		return err
	}
	return c.report(s.client().UndoModel(ctx, api.ZoneID(c.Zone)))
}
