package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"edged/infer"
	"edged/internal/text"
	"edged/models"
)

type inspectCommand struct {
	hintFlags
	Model string `arg:"" help:"The .tflite model. Default: EDGED_MODEL, else the installed ResNet-18." optional:""`
}

const shownLabels = 3

var typeNames = map[models.Type]string{models.Float32: "float32", models.Int8: "int8", models.UInt8: "uint8"}

func (c inspectCommand) Run(ctx context.Context) error {
	s, err := newSetup("")
	if err != nil {
		return err
	}
	path, hints := s.modelOr(c.Model, c.hintFlags)
	m, err := infer.Examine(path, hints)
	if err != nil {
		return err
	}
	defer m.Close()
	input, output := m.Outline.Inputs[0], m.Outputs[0]
	rows := [][2]string{
		{"file", fmt.Sprintf("%s, %s", path, humanize.Bytes(uint64(len(m.Bytes()))))},
		{"origin", cmp.Or(m.Card.Origin, "not stated") + map[bool]string{true: ", written by edged"}[m.Outline.Own]},
		{"input", fmt.Sprintf("%dx%d, %s %v", m.Width(), m.Height(), typeNames[input.Type], input.Shape)},
		{"recipe", describeRecipe(m)},
		{"output", fmt.Sprintf("%s %v, %s", typeNames[output.Type], output.Shape, map[bool]string{true: "probabilities", false: "logits"}[m.Outline.Probabilities])},
		{"classes", describeLabels(m)},
		{"operations", describeOperations(m.Outline.Operations)},
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range append(rows, whereItRuns(ctx, s.engine, path)...) {
		fmt.Fprintf(table, "%s\t%s\n", row[0], text.Printable(row[1]))
	}
	return cmp.Or(ctx.Err(), table.Flush())
}

func describeRecipe(m *infer.Model) string {
	r := m.Card.Recipe
	if !m.HasRange() {
		return "unknown: " + infer.ErrNoRange.Error()
	}
	description := fmt.Sprintf("(RGB / 255 - %.3g) / %.3g", r.Mean, r.Std)
	if r.Mean[0] == r.Mean[1] && r.Mean[1] == r.Mean[2] && r.Std[0] == r.Std[1] && r.Std[1] == r.Std[2] {
		description = fmt.Sprintf("%.3g..%.3g", r.Normalize(0, 0), r.Normalize(0, 255))
	}
	if m.RangeFrom != "" {
		description += ", from " + m.RangeFrom
	}
	fit, _ := r.Fit.MarshalText() // It cannot fail.
	return fmt.Sprintf("%s; fit %s", description, fit)
}

func describeLabels(m *infer.Model) string {
	labels := m.Card.Labels
	description := fmt.Sprintf("%d: %s", len(labels), strings.Join(labels[:min(len(labels), shownLabels)], " | "))
	if len(labels) > shownLabels {
		description += " | …"
	}
	switch {
	case m.Card.HasUnknown:
		return description + "; and unknown"
	case m.LabelsFrom != "":
		return description + "; from " + m.LabelsFrom
	case !m.Outline.Own:
		return description + "; it has no labels: give --labels"
	}
	return description
}

func describeOperations(counts map[string]int) string {
	var parts []string
	for _, name := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
		parts = append(parts, fmt.Sprint(counts[name], " ", name))
	}
	return strings.Join(parts, ", ")
}

func whereItRuns(ctx context.Context, engine infer.Engine, path string) [][2]string {
	onCPU, onGPU := "yes, whole on XNNPACK", "not tried, as EDGED_ACCELERATOR is cpu"
	if trial, err := engine.TryCPU(ctx, path, 0); err != nil {
		onCPU = "no: " + err.Error()
	} else if !trial.Whole {
		onCPU = "yes, but partly on LiteRT's slower kernels"
	}
	if engine.Accelerator != infer.CPU {
		if trial, _, err := engine.TryGPU(ctx, path, 0); err != nil {
			onGPU = "no: " + err.Error()
		} else {
			onGPU = "yes, and " + trial.Adapter + " agrees with the CPU"
		}
	}
	return [][2]string{{"CPU", onCPU}, {"GPU", onGPU}}
}
