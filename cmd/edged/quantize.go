package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"edged/camera/wire"
	"edged/infer/litert"
	"edged/internal/dataset"
	"edged/models"
	"edged/quantize"
	"edged/quantize/hub"
	"edged/quantize/network"
)

type quantizeCommand struct {
	Weights   string             `arg:"" help:"A .safetensors, .pth, .pt, .bin or .onnx file, its folder, or a hub name such as timm/resnet18.a1_in1k."`
	Output    string             `help:"The .tflite file to write." placeholder:"FILE" required:"" short:"o"`
	Calibrate string             `help:"Calibrate on the photos in this folder. Default: generated pictures." placeholder:"DIR"`
	Labels    string             `help:"The class names: a list, a class_to_idx JSON file, or the training folder. Default: the config's." placeholder:"PATH"`
	Precision quantize.Precision `default:"int8" enum:"int8,fp16,fp32" help:"int8, fp16, or fp32 for a reference to compare with."`
	Size      pictureSize        `help:"The input's side, or WIDTHxHEIGHT. Default: the config's." placeholder:"224"`
	Mean      []float32          `help:"What training subtracted from pixels of 0 to 1. Default: the config's." placeholder:"R,G,B"`
	Std       []float32          `help:"What training then divided them by. Default: the config's." placeholder:"R,G,B"`
	Channels  *quantize.Channels `enum:"rgb,bgr" help:"The order of the channels in training, and in --mean and --std. Default: rgb." placeholder:"rgb|bgr"`
	Shortcuts *network.Shortcuts `enum:"padded,none" help:"For ResNet weights without projections: CIFAR's zero-padded shortcuts, or a plain network." placeholder:"padded|none"`
	Fit       models.Fit         `default:"stretch" help:"How photos take the model's shape: stretch (as camera frames do), pad or crop:0.875."`
}

type pictureSize struct{ width, height int }

func (s *pictureSize) UnmarshalText(text []byte) error {
	width, height, both := strings.Cut(strings.ToLower(string(text)), "x")
	if !both {
		height = width
	}
	var errs [2]error
	s.width, errs[0] = strconv.Atoi(width)
	if s.height, errs[1] = strconv.Atoi(height); errors.Join(errs[:]...) != nil {
		return fmt.Errorf("%q is not a size: use one such as 224 or 320x240", text)
	}
	return quantize.CheckSize(s.width, s.height)
}

func (c quantizeCommand) Validate() error {
	if c.Calibrate != "" && c.Precision != quantize.Int8 {
		return errors.New("--calibrate is only for int8")
	}
	// The result is renamed into place, which would replace a device or the weights without a word.
	if info, err := os.Stat(c.Output); err == nil {
		weights, err := os.Stat(c.Weights)
		if !info.Mode().IsRegular() || quantize.IsWeights(c.Output) || err == nil && os.SameFile(info, weights) {
			return fmt.Errorf("%s is not a model to replace: give -o a name such as model.tflite", c.Output)
		}
	}
	return errors.Join(quantize.CheckPerChannel("--mean", c.Mean), quantize.CheckPerChannel("--std", c.Std))
}

func (c quantizeCommand) Run(ctx context.Context) error {
	debug.SetGCPercent(10) // The heap is a few huge arrays, which cost nothing to collect and much to keep.
	s, err := newSetup("")
	if err != nil {
		return err
	}
	reader, err := c.reader(s)
	if err != nil {
		return err
	}
	var bars stageBars
	defer bars.clear()
	job := quantize.Job{Threads: int(s.Threads), Precision: c.Precision, Progress: bars.show}
	if c.Calibrate != "" {
		if job.Photos, err = dataset.Photos(c.Calibrate); err != nil {
			return err
		}
	}
	if job.Library, err = litert.Load(s.engine.RuntimeDir); err != nil {
		return err
	}
	var graph *models.Graph
	var data []byte
	var report quantize.Report
	err = writeOutput(c.Output, func() (_ []byte, err error) {
		if graph, err = reader.Read(ctx, c.Weights); err != nil {
			return nil, err
		}
		graph.Card.Recipe.Fit = c.Fit
		job.Decode = photoDecoder(ctx, s, wire.BoxFor(graph, wire.Whole))
		data, report, err = job.Run(ctx, graph)
		return data, err
	})
	if err != nil {
		return err
	}
	return c.print(graph, len(data), report)
}

func (c quantizeCommand) reader(s setup) (r quantize.Reader, err error) {
	r.Log, r.Width, r.Height, r.Mean, r.Std = s.log, c.Size.width, c.Size.height, c.Mean, c.Std
	if c.Channels != nil {
		r.Channels = *c.Channels
	}
	if c.Shortcuts != nil {
		r.Shortcuts = *c.Shortcuts
	}
	if c.Labels != "" {
		if r.Labels, err = dataset.Labels(c.Labels); err != nil {
			return r, err
		}
	}
	r.Hub, err = hub.FromEnvironment()
	r.Hub.Progress = func(name string, size int64) io.WriteCloser {
		return progress("fetching "+name, size, progressbar.OptionShowBytes(true))
	}
	return r, err
}

func (c quantizeCommand) print(g *models.Graph, size int, report quantize.Report) error {
	pictures := "generated pictures"
	if report.ArePhotos {
		pictures = "photos that were not calibrated on"
	}
	_, err := fmt.Printf("wrote %s: %s, %.1f MB, %d classes, %dx%d, %s a picture on this CPU\n"+
		"against float, on %s: the same class for %d of %d, and an error of %.1f%% of the logits' spread\n",
		c.Output, c.Precision, float64(size)/1e6, len(g.Card.Labels), g.Width(), g.Height(), report.Latency.Round(10*time.Microsecond),
		pictures, report.Agreed, report.Pictures, 100*report.Deviation)
	return err
}

// stageBars shows one progress bar after another.
type stageBars struct{ bar *progressbar.ProgressBar }

func (s *stageBars) show(stage string, done, total int) {
	if done == 1 {
		s.bar = progress(stage, int64(total))
	}
	_ = s.bar.Set(done)
}

// clear makes room for an error.
func (s *stageBars) clear() {
	if s.bar != nil {
		s.bar.Close()
	}
}

func photoDecoder(ctx context.Context, s setup, box wire.Box) func(paths []string) quantize.Pictures {
	return func(paths []string) quantize.Pictures {
		return func(yield func([]byte, error) bool) {
			for frame, err := range s.worker.Files(ctx, paths, []wire.Box{box}) {
				if err != nil {
					yield(nil, err)
				}
				if err != nil || !yield(frame.Crops[0], nil) {
					return
				}
			}
		}
	}
}
