package quantize

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"edged/internal/api"
	"edged/models"
	"edged/quantize/hub"
	"edged/quantize/network"
	"edged/quantize/onnx"
	"edged/quantize/weights"
)

const (
	// timm's ImageNet models do not name their classes. This one's config does, in the same order.
	imageNetNamesFrom = "microsoft/resnet-50"
	smallestSide      = 16
	largestSide       = 1024
)

// Options replace what the config beside the weights says. Zero values do not.
type Options struct {
	Height, Width int
	// Mean and Std have one value or three, in the order of the network's own channels.
	Mean, Std []float32
	Channels  Channels
	Shortcuts network.Shortcuts
	Labels    []string
}

// Channels is the order of the colours that a network was trained on.
type Channels string

// The two orders.
const (
	RGB Channels = "rgb"
	BGR Channels = "bgr"
)

// CheckPerChannel refuses a mean or deviation that is given, and does not suit pixels from 0 to 1.
func CheckPerChannel(name string, values []float32) error {
	if values != nil && (len(values) != 1 && len(values) != 3 || !(slices.Min(values) >= 0 && slices.Max(values) <= 1)) {
		return fmt.Errorf("%s is %v: it must be one number or three, for pixels from 0 to 1 (divide those for 0 to 255 by 255)", name, values)
	}
	return nil
}

// CheckSize refuses a size of picture that no classifier has.
func CheckSize(width, height int) error {
	if min(width, height) < smallestSide || max(width, height) > largestSide {
		return fmt.Errorf("the size is %dx%d, and each side must be from %d to %d", width, height, smallestSide, largestSide)
	}
	return nil
}

// Reader turns weights into a float graph that takes RGB, with its labels and recipe. It logs whatever it assumes.
type Reader struct {
	Options
	Hub hub.Client
	Log *slog.Logger
}

// Read takes a file of weights, a folder with one, or a name on the hub.
func (r Reader) Read(ctx context.Context, location string) (*models.Graph, error) {
	g, err := r.read(ctx, location)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	return g, nil
}

func (r Reader) read(ctx context.Context, location string) (*models.Graph, error) {
	s, err := locate(ctx, location, r.Hub)
	if err != nil {
		return nil, err
	}
	defer s.close()
	data, err := s.open(s.weights)
	if err != nil {
		return nil, err
	}
	c, err := s.readConfig()
	if err != nil {
		return nil, err
	}
	if r.Height != 0 {
		c.height, c.width = r.Height, r.Width
	}
	build := r.fromWeights
	if strings.EqualFold(filepath.Ext(s.weights), ".onnx") {
		build = func(data []byte, c config) (*models.Graph, network.Custom, error) { return r.fromONNX(data, c, s) }
	}
	g, custom, err := build(data, c)
	if err != nil {
		return nil, err
	}
	if g.Outputs[0].Len() == 1 {
		r.Log.Info("assuming that the one logit is a sigmoid's: the model gets two classes, no and yes")
		if err := network.SplitLogit(g); err != nil {
			return nil, err
		}
	}
	g.Card.Origin = s.origin
	if err := r.setRecipe(g, c, custom); err != nil {
		return nil, err
	}
	g.Card.Labels, err = r.labels(ctx, c, g.Outputs[0].Len())
	return g, err
}

func (r Reader) fromWeights(data []byte, c config) (*models.Graph, network.Custom, error) {
	if c.unfit != nil {
		return nil, network.Custom{}, fmt.Errorf("%s: %w; from weights edged builds only standard ResNets, VGG and Inception-ResNet-v2: export it to ONNX", configFile, c.unfit)
	}
	set, err := weights.Read(data)
	if err != nil {
		return nil, network.Custom{}, err
	}
	g, custom, err := network.FromWeights(set, network.Hints{Height: c.height, Width: c.width, Shortcuts: r.Shortcuts, Strides: c.strides}, r.Log)
	if err == nil && c.height == 0 {
		r.assume("size", custom.Side)
	}
	return g, custom, err
}

func (r Reader) fromONNX(data []byte, c config, s *source) (*models.Graph, network.Custom, error) {
	custom := network.ImageNet
	if r.Shortcuts != "" {
		return nil, custom, errors.New("an ONNX file shows its shortcuts: leave out --shortcuts")
	}
	model, err := onnx.Open(data)
	if err != nil {
		return nil, custom, err
	}
	if r.Height == 0 && model.Height != 0 {
		c.height, c.width = model.Height, model.Width
	}
	if c.height == 0 {
		c.height, c.width = custom.Side, custom.Side
		r.assume("size", custom.Side)
	}
	if model.Normalizes() {
		custom.Mean, custom.Std = [3]float32{}, [3]float32{1, 1, 1}
	}
	if err := CheckSize(c.width, c.height); err != nil {
		return nil, custom, err
	}
	g, err := model.Graph(c.height, c.width, s.openBeside)
	return g, custom, err
}

func (r Reader) assume(flag string, value any) {
	r.Log.Info(fmt.Sprintf("assuming --%s %s", flag, strings.ReplaceAll(strings.Trim(fmt.Sprint(value), "[]"), " ", ",")))
}

func (r Reader) setRecipe(g *models.Graph, c config, custom network.Custom) (err error) {
	recipe := &g.Card.Recipe
	if recipe.Mean, err = r.perChannel("mean", r.Mean, c.mean, custom.Mean); err != nil {
		return err
	}
	if recipe.Std, err = r.perChannel("std", r.Std, c.std, custom.Std); err != nil {
		return err
	}
	if r.Channels == "" && c.mean == nil {
		r.assume("channels", RGB)
	}
	if err := recipe.Check(); err != nil || r.Channels != BGR {
		return err
	}
	slices.Reverse(recipe.Mean[:])
	slices.Reverse(recipe.Std[:])
	return network.SwapRedAndBlue(g)
}

func (r Reader) perChannel(name string, flag, configured []float32, custom [3]float32) ([3]float32, error) {
	values := flag
	if values == nil {
		values = configured
	}
	if values == nil {
		r.assume(name, custom)
		return custom, nil
	}
	if err := CheckPerChannel("the "+name, values); err != nil {
		return custom, err
	}
	return [3]float32(slices.Repeat(values, 3/len(values))), nil
}

func (r Reader) labels(ctx context.Context, c config, classes int) ([]string, error) {
	switch {
	case r.Labels != nil && len(r.Labels) != classes:
		return nil, fmt.Errorf("it has %d classes, and --labels has %d names: look for a header, a background class or a missing line", classes, len(r.Labels))
	case r.Labels != nil:
		return r.Labels, nil
	case c.labels == nil && classes == imageNetClasses:
		r.Log.Info("no config names the classes: assuming ImageNet's", "from", imageNetNamesFrom)
		return r.imageNetNames(ctx)
	case c.labels == nil:
		return nil, fmt.Errorf("nothing names its %d classes: give --labels a list, a class_to_idx JSON file or the training folder", classes)
	case len(c.labels) != classes:
		return nil, fmt.Errorf("the weights have %d classes, and label_names or id2label in %s has %d: name each class there, in order, or use --labels",
			classes, configFile, len(c.labels))
	}
	for _, label := range c.labels {
		if strings.TrimSpace(label) == "" || label == api.Unavailable || label == api.Unknown {
			return nil, fmt.Errorf("%s names a class %q, which would pass for the lack of a label: rename it, or use --labels", configFile, label)
		}
	}
	return c.labels, nil
}

func (r Reader) imageNetNames(ctx context.Context) ([]string, error) {
	var stored storedConfig
	path, err := r.Hub.Fetch(ctx, imageNetNamesFrom, configFile)
	if err == nil {
		err = readJSON(path, &stored)
	}
	if err == nil && len(stored.Names) != imageNetClasses {
		err = errors.New("it no longer lists them")
	}
	if err != nil {
		return nil, fmt.Errorf("without --labels, class names come from %s: %w", imageNetNamesFrom, err)
	}
	return stored.names()
}
