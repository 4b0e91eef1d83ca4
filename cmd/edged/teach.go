package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"edged/infer"
	"edged/infer/litert"
	"edged/internal/api"
	"edged/internal/dataset"
	"edged/internal/layout"
	"edged/internal/teach"
	"edged/internal/text"
)

type teachCommand struct {
	Dir    string `arg:"" help:"A folder that has a folder of photos for each class."`
	Output string `help:"The .tflite file to write." placeholder:"FILE" required:"" short:"o"`
	Base   string `help:"The int8 ResNet to build on. Default: the installed ResNet-18." placeholder:"FILE"`
	JSON   bool   `help:"Print the report as JSON."`
}

func (c teachCommand) Run(ctx context.Context) error {
	s, err := newSetup("")
	if err != nil {
		return err
	}
	prefix, err := layout.OfProgram()
	if err != nil {
		return err
	}
	c.Base = cmp.Or(c.Base, prefix.Model())
	if err := c.checkOutput(); err != nil {
		return usageError{err}
	}
	base, err := infer.Examine(c.Base, infer.Hints{})
	if err != nil {
		return err
	}
	defer base.Close()
	job := teach.Job{Threads: int(s.Threads), Worker: s.worker, Base: base.Graph}
	if job.Library, err = litert.Load(s.engine.RuntimeDir); err != nil {
		return err
	}
	var data []byte
	var report api.Teaching
	err = writeOutput(c.Output, func() (_ []byte, err error) {
		data, report, err = c.teach(ctx, job)
		return data, err
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(report)
	}
	_, err = fmt.Printf("%swrote %s: %.1f MB, %d stages at %d px\n",
		describeTeaching(report), text.Printable(c.Output), float64(len(data))/1e6, report.Depth, report.Size)
	return err
}

// checkOutput guards what the result, which is renamed into place, would replace without a word.
func (c teachCommand) checkOutput() error {
	output, err := os.Stat(c.Output)
	base, _ := os.Stat(c.Base) // Opening it reports the error.
	if c.Output == "" || dataset.IsPhoto(c.Output) || err == nil && (!output.Mode().IsRegular() || os.SameFile(output, base)) {
		return fmt.Errorf("%q is not a model to replace: give -o a name such as gate.tflite", c.Output)
	}
	return nil
}

// teach shows a bar for each pass.
func (c teachCommand) teach(ctx context.Context, job teach.Job) ([]byte, api.Teaching, error) {
	closeBar := func() error { return nil }
	defer func() { _ = closeBar() }()
	job.Progress = func(pass string, examples int) func() {
		bar := progress(pass, int64(examples))
		closeBar = bar.Close
		return func() { _ = bar.Add(1) }
	}
	return job.Run(ctx, c.Dir)
}

// describeTeaching has a row for each class: its counts, and then what its held-out examples were taken for.
func describeTeaching(report api.Teaching) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "class\texamples\tnight\tdistinct")
	if report.Confusion != nil {
		for _, class := range report.Classes {
			fmt.Fprintf(table, "\tas %s", class.Name)
		}
		fmt.Fprintf(table, "\tas %s", api.Unknown)
	}
	for i, class := range report.Classes {
		fmt.Fprintf(table, "\n%s\t%d\t%d\t%d", class.Name, class.Examples, class.Night, class.Distinct)
		if report.Confusion != nil {
			for _, count := range report.Confusion[i] {
				fmt.Fprintf(table, "\t%d", count)
			}
		}
	}
	_ = table.Flush() // A strings.Builder cannot fail.

	if report.Accuracy != nil {
		fmt.Fprintf(&out, "\n\nheld-out accuracy: %.1f%%\n", 100**report.Accuracy)
	} else {
		fmt.Fprintf(&out, "\n\nheld-out accuracy is not known: %s\n", report.Unmeasured)
	}
	for _, suspect := range report.Suspects {
		fmt.Fprintf(&out, "mislabelled? %s looks like %s (%.0f%%)", text.Printable(suspect.Path), suspect.Likelier, 100*suspect.Confidence)
		if suspect.LeftOut {
			out.WriteString(", and was left out")
		}
		out.WriteString("\n")
	}
	for _, warning := range report.Warnings {
		fmt.Fprintf(&out, "warning: %s\n", warning)
	}
	return out.String()
}
