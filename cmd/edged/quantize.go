package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/schollz/progressbar/v3"

	"edged/camera/wire"
	"edged/infer/litert"
	"edged/internal/dataset"
	"edged/models"
	"edged/quantize"
	"edged/quantize/hub"
)

type quantizeCommand struct {
	Weights   string     `arg:"" help:"A hub name such as timm/resnet18.a1_in1k, or a .safetensors file or its folder, with timm's config.json."`
	Output    string     `help:"The .tflite file to write." placeholder:"FILE" required:"" short:"o"`
	Calibrate string     `help:"Calibrate on the photos in this folder. Default: generated pictures." placeholder:"DIR"`
	Labels    string     `help:"The class names, one on each line. Default: those in the config." placeholder:"FILE"`
	Precision string     `default:"int8" enum:"int8,fp32" help:"int8, or fp32 for a reference to compare with."`
	Fit       models.Fit `default:"stretch" help:"How photos take the model's shape: stretch (as camera frames do), pad or crop:0.875."`
}

func (c quantizeCommand) Validate() error {
	if c.Calibrate != "" && c.Precision != "int8" {
		return errors.New("--calibrate is only for int8")
	}
	// The result is renamed into place, which would replace a device or the weights without a word.
	if info, err := os.Stat(c.Output); err == nil && (!info.Mode().IsRegular() || filepath.Ext(c.Output) == ".safetensors") {
		return fmt.Errorf("%s is not a model to replace: give -o a name such as model.tflite", c.Output)
	}
	return nil
}

func (c quantizeCommand) Run(ctx context.Context) error {
	s, err := newSetup("")
	if err != nil {
		return err
	}
	var labels, photos []string
	if c.Labels != "" {
		if labels, err = dataset.Labels(c.Labels); err != nil {
			return err
		}
	}
	if c.Calibrate != "" {
		if photos, err = dataset.Photos(c.Calibrate); err != nil {
			return err
		}
	}
	job := quantize.Job{Threads: int(s.Threads)}
	if job.Library, err = litert.Load(s.engine.RuntimeDir); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(c.Output, renameio.WithTempDir(filepath.Dir(c.Output)), renameio.WithPermissions(0o644))
	if err != nil {
		return fmt.Errorf("cannot write %s (%w): choose a folder that exists and is yours", c.Output, errors.Unwrap(err))
	}
	defer file.Cleanup() //nolint:errcheck // Nothing more can be done about a temporary file.

	client, err := hub.FromEnvironment()
	if err != nil {
		return err
	}
	client.Progress = func(name string, size int64) io.WriteCloser {
		return progress("fetching "+name, size, progressbar.OptionShowBytes(true))
	}
	if job.Float, err = quantize.Read(ctx, c.Weights, labels, client, s.log); err != nil {
		return err
	}
	job.Float.Card.Recipe.Fit = c.Fit
	graph := job.Float
	if c.Precision == "int8" {
		if graph, err = job.Int8(calibrationPictures(ctx, s, job, photos), photos != nil); err != nil {
			return err
		}
	}
	return c.write(ctx, job, graph, file)
}

// write gives the file its name only once it has passed the check.
func (c quantizeCommand) write(ctx context.Context, job quantize.Job, graph *models.Graph, file *renameio.PendingFile) error {
	data, err := graph.Encode()
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		return fmt.Errorf("writing %s: %w", c.Output, errors.Unwrap(err))
	}
	deviation, err := job.Check(ctx, file.Name())
	if err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	_, err = fmt.Printf("wrote %s: %s, %.1f MB, %d classes; against float, its error is %.1f%% of the logits' spread\n",
		c.Output, c.Precision, float64(len(data))/1e6, len(graph.Card.Labels), 100*deviation)
	return err
}

// calibrationPictures yields the photos, or generated pictures if there are none, behind a progress bar.
func calibrationPictures(ctx context.Context, s setup, job quantize.Job, photos []string) quantize.Pictures {
	pictures, count := job.Generated(ctx)
	if photos != nil {
		count = len(photos)
		pictures = func(yield func([]byte, error) bool) {
			for frame, err := range s.worker.Files(ctx, photos, []wire.Box{wire.BoxFor(job.Float, wire.Whole)}) {
				if err != nil {
					yield(nil, err)
				}
				if err != nil || !yield(frame.Crops[0], nil) {
					return
				}
			}
		}
	}
	return func(yield func([]byte, error) bool) {
		bar := progress("calibrating", int64(count))
		defer bar.Close()
		pictures(func(picture []byte, err error) bool {
			_ = bar.Add(1)
			return yield(picture, err)
		})
	}
}
