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
	"edged/models"
)

type evalCommand struct {
	modelFlag
	Against string      `help:"A second model, to measure how often both give the same class." placeholder:"FILE"`
	Fit     *models.Fit `help:"Replace the models' fit: stretch, pad or crop:0.875."           placeholder:"FIT"`
	JSON    bool        `help:"Print JSON."`
	Data    string      `arg:"" help:"A folder per class, or a table of file and class."`
}

func (c evalCommand) Run(ctx context.Context) error {
	s, err := newSetup("")
	if err != nil {
		return err
	}
	examples, err := dataset.Examples(c.Data)
	if err != nil {
		return err
	}
	model, err := s.place(ctx, c.Model)
	if err != nil {
		return err
	}
	defer model.Close()
	b := batch.Batch{Worker: s.worker, Models: []*infer.Placed{model}, Fit: c.Fit}
	if c.Against != "" {
		other, err := s.place(ctx, c.Against)
		if err != nil {
			return err
		}
		defer other.Close()
		b.Models = append(b.Models, other)
	}
	bar := progress("evaluating", int64(len(examples)))
	result, err := b.Evaluate(ctx, examples, func() { _ = bar.Add(1) })
	bar.Close()
	if err != nil {
		return err
	}
	return c.print(result)
}

func (c evalCommand) print(result api.Evaluation) error {
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(result)
	}
	report := fmt.Sprintf("photos     %d\n", result.Count)
	if result.Top1 != nil {
		report += fmt.Sprintf("top-1      %.1f%%\ntop-5      %.1f%%\n", 100**result.Top1, 100**result.Top5)
	}
	if result.Agreement != nil {
		report += fmt.Sprintf("agreement  %.1f%%\n", 100**result.Agreement)
	}
	_, err := fmt.Print(report)
	return err
}
