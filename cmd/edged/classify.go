package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"edged/infer"
	"edged/internal/api"
	"edged/internal/batch"
	"edged/internal/dataset"
	"edged/internal/text"
)

type classifyCommand struct {
	modelFlag
	hintFlags
	JSON  bool     `help:"Print a line of JSON for each photo or frame."`
	Paths []string `arg:"" help:"Photos, videos, and folders of them." name:"path"`
}

func (c classifyCommand) Run(ctx context.Context) error {
	s, err := newSetup("")
	if err != nil {
		return err
	}
	var files []string
	for _, path := range c.Paths {
		found, err := dataset.Media(path)
		if err != nil {
			return err
		}
		files = append(files, found...)
	}
	model, err := s.place(ctx, c.Model, c.hintFlags)
	if err != nil {
		return err
	}
	defer model.Close()

	failed := 0
	for item, err := range (batch.Batch{Worker: s.worker, Models: []*infer.Placed{model}}).Classify(ctx, files) {
		switch {
		case err == nil:
			err = c.print(api.Classified{Path: item.Path, Frame: item.Index, Ranking: model.Rank(item.Scores[0])})
		case item.Path != "" && len(files) > 1:
			printError(err)
			failed++
			continue
		}
		if err != nil {
			return err
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d files could not be read", failed, len(files))
	}
	return nil
}

func (c classifyCommand) print(line api.Classified) error {
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(line)
	}
	name := line.Path
	if line.Frame != nil {
		name += fmt.Sprintf(" frame %d", *line.Frame)
	}
	_, err := fmt.Printf("%s\t%s\t%.1f%%\n", text.Printable(name), text.Printable(line.Label), 100*line.Confidence)
	return err
}
