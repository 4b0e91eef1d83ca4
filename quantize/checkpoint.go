package quantize

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"edged/internal/api"
	"edged/internal/text"
	"edged/models"
	"edged/quantize/hub"
)

const (
	configFile  = "config.json"
	weightsFile = "model.safetensors"
	// timm's ImageNet models do not name their classes. This one's config does, in the same order.
	imageNetNamesFrom = "microsoft/resnet-50"
	imageNetClasses   = 1000
	smallestSide      = 32
	largestSide       = 1024
)

// timmConfig is the config.json that timm saves beside its weights.
type timmConfig struct {
	Architecture string   `json:"architecture"`
	LabelNames   []string `json:"label_names"`
	Pretrained   struct {
		InputSize []int      `json:"input_size"`
		Mean      [3]float32 `json:"mean"`
		Std       [3]float32 `json:"std"`
	} `json:"pretrained_cfg"`
}

// Read returns the float graph of a timm ResNet, with its labels and recipe. location is a safetensors file
// with its config.json beside it, a folder with both, or a name on the hub. labels, if given, replace the config's.
func Read(ctx context.Context, location string, labels []string, client hub.Client, log *slog.Logger) (*models.Graph, error) {
	origin, read, err := locate(ctx, location, client)
	if err != nil {
		return nil, err
	}
	g, err := readCheckpoint(read)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	g.Card.Origin = origin
	classes := g.Outputs[0].Len()
	if labels != nil {
		if g.Card.Labels = labels; len(labels) != classes {
			return nil, fmt.Errorf("%s has %d classes, and --labels has %d names: look for a header, a background class or a missing line", location, classes, len(labels))
		}
	}
	if g.Card.Labels == nil && classes == imageNetClasses {
		log.Info("the config names no classes: assuming ImageNet's", "from", imageNetNamesFrom)
		if g.Card.Labels, err = imageNetNames(ctx, client); err != nil {
			return nil, err
		}
	}
	if len(g.Card.Labels) != classes {
		return nil, fmt.Errorf("%s: the weights have %d classes, and label_names in %s lists %d: name each class there, in order, or use --labels",
			location, classes, configFile, len(g.Card.Labels))
	}
	return g, nil
}

// locate returns a name for the checkpoint that reveals no local path, and a reader of its two files.
func locate(ctx context.Context, location string, client hub.Client) (origin string, read func(name string) ([]byte, error), err error) {
	info, err := os.Stat(location)
	if err != nil && hub.IsName(location) && filepath.Ext(location) != ".safetensors" {
		return location, func(name string) ([]byte, error) { return client.Fetch(ctx, location, name) }, nil
	}
	if err != nil {
		return "", nil, fmt.Errorf("%w: give a .safetensors file, its folder, or a hub name such as timm/resnet18.a1_in1k", err)
	}
	dir, weights := filepath.Dir(location), location
	if info.IsDir() {
		dir, weights = location, filepath.Join(location, weightsFile)
	}
	paths := map[string]string{configFile: filepath.Join(dir, configFile), weightsFile: weights}
	return info.Name(), func(name string) ([]byte, error) {
		data, err := os.ReadFile(paths[name])
		if err != nil {
			return nil, fmt.Errorf("%w: edged needs safetensors weights, and timm's %s beside them", err, configFile)
		}
		return data, nil
	}, nil
}

func readCheckpoint(read func(name string) ([]byte, error)) (*models.Graph, error) {
	data, err := read(configFile)
	if err != nil {
		return nil, err
	}
	config, card, err := readConfig(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", configFile, err)
	}
	if data, err = read(weightsFile); err != nil {
		return nil, err
	}
	w, err := readSafetensors(data)
	if err != nil {
		return nil, err
	}
	g, err := readResNet(w, config.Pretrained.InputSize[1], config.Pretrained.InputSize[2])
	if err != nil {
		return nil, fmt.Errorf("not the weights of a %s: %w", config.Architecture, err)
	}
	g.Card = card
	foldBatchNorm(g)
	return g, nil
}

func readConfig(data []byte) (config timmConfig, card models.Card, err error) {
	if err := json.Unmarshal([]byte(text.Decode(data)), &config); err != nil {
		return config, card, fmt.Errorf("not timm's config: %w", err)
	}
	if !slices.Contains(resNets, config.Architecture) {
		return config, card, fmt.Errorf("the architecture is %q, and edged reads timm's %s", config.Architecture, strings.Join(resNets, " and "))
	}
	given := config.Pretrained
	if size := given.InputSize; len(size) != 3 || size[0] != 3 || min(size[1], size[2]) < smallestSide || max(size[1], size[2]) > largestSide {
		return config, card, fmt.Errorf("input_size must be [3, height, width], with sides from %d to %d", smallestSide, largestSide)
	}
	for _, label := range config.LabelNames {
		if label == "" || label == api.Unavailable || label == api.Unknown {
			return config, card, fmt.Errorf("label_names has %q, which would pass for the lack of a label: rename it", label)
		}
	}
	card = models.Card{Labels: config.LabelNames, Recipe: models.Recipe{Mean: given.Mean, Std: given.Std}}
	return config, card, card.Recipe.Check()
}

// imageNetNames returns the first name of each class.
func imageNetNames(ctx context.Context, client hub.Client) ([]string, error) {
	data, err := client.Fetch(ctx, imageNetNamesFrom, configFile)
	if err != nil {
		return nil, fmt.Errorf("class names from %s: %w", imageNetNamesFrom, err)
	}
	var config struct {
		Names map[string]string `json:"id2label"`
	}
	if err := json.Unmarshal(data, &config); err != nil || len(config.Names) != imageNetClasses {
		return nil, fmt.Errorf("%s no longer lists ImageNet's classes: add label_names to your %s", imageNetNamesFrom, configFile)
	}
	names := make([]string, imageNetClasses)
	for i := range names {
		names[i], _, _ = strings.Cut(config.Names[strconv.Itoa(i)], ",")
	}
	return names, nil
}
