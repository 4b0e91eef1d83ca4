package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"edged/internal/api"
	"edged/internal/batch"
	"edged/internal/dataset"
	"edged/models"
)

type evalCommand struct {
	Model []string `help:"The .tflite model. Several are averaged. Default: EDGED_MODEL, else the installed ResNet-18." placeholder:"FILE" sep:"none" short:"m"`
	hintFlags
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
	paths := c.Model
	if paths == nil {
		paths = []string{""}
	}
	ensemble := len(paths)
	if c.Against != "" {
		paths = append(paths, c.Against)
	}
	b := batch.Batch{Worker: s.worker, Fit: c.Fit}
	for _, path := range paths {
		model, err := s.place(ctx, path, c.hintFlags)
		if err != nil {
			return err
		}
		defer model.Close()
		b.Models = append(b.Models, model)
	}
	bar := progress("evaluating", int64(len(examples)))
	result, err := b.Evaluate(ctx, ensemble, examples, func() { _ = bar.Add(1) })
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
	var report strings.Builder
	fmt.Fprintf(&report, "photos     %d\n", result.Count)
	if result.Top1 != nil {
		fmt.Fprintf(&report, "top-1      %.1f%%\ntop-5      %.1f%%\n", 100**result.Top1, 100**result.Top5)
	}
	if result.Agreement != nil {
		fmt.Fprintf(&report, "agreement  %.1f%%\n", 100**result.Agreement)
	}
	if result.Worst != nil {
		report.WriteString("\nworst classes\n")
	}
	for _, class := range result.Worst {
		var others []string
		for _, other := range class.TakenFor {
			others = append(others, fmt.Sprintf("%s (%d)", other.Label, other.Count))
		}
		fmt.Fprintf(&report, "%4.0f%% of %-4d %s, taken for %s\n", 100*class.Top1, class.Count, class.Label, strings.Join(others, "; "))
	}
	_, err := fmt.Print(&report)
	return err
}
