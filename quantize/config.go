package quantize

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"edged/internal/text"
	"edged/quantize/network"
)

const (
	configFile       = "config.json"
	preprocessorFile = "preprocessor_config.json"
	maxConfigBytes   = 16 << 20
	imageNetClasses  = 1000
)

// timmArchitectures are those whose weights tell their shape. Others use the same names and shapes with other
// pooling, strides or activations.
var timmArchitectures = regexp.MustCompile(`^((tv_|ssl_|swsl_)?resnet\d+|wide_resnet\d+_\d|vgg\d+(_bn)?|(ens_adv_)?inception_resnet_v2)$`)

// config is what the files beside the weights say. What they leave open is zero.
type config struct {
	height, width int
	mean, std     []float32
	labels        []string
	strides       *network.Strides
	// unfit says why the weights alone would not give this network.
	unfit error
}

// timmRecipe stands at the top of older configs.
type timmRecipe struct {
	InputSize []int     `json:"input_size"`
	Mean      []float32 `json:"mean"`
	Std       []float32 `json:"std"`
}

// storedConfig is the config.json of timm, or of transformers.
type storedConfig struct {
	timmRecipe
	Architecture string      `json:"architecture"`
	GlobalPool   string      `json:"global_pool"`
	LabelNames   []string    `json:"label_names"`
	Pretrained   *timmRecipe `json:"pretrained_cfg"`
	ModelArgs    struct {
		OutputStride int    `json:"output_stride"`
		Activation   string `json:"act_layer"`
	} `json:"model_args"`

	ModelType    string            `json:"model_type"`
	Activation   string            `json:"hidden_act"`
	Names        map[string]string `json:"id2label"`
	InFirstStage bool              `json:"downsample_in_first_stage"`
	InBottleneck bool              `json:"downsample_in_bottleneck"`
}

// readJSON leaves into as it is if there is no such file.
func (s *source) readJSON(name string, into any) error {
	path, err := s.beside(name)
	if isAbsent(err) {
		return nil
	} else if err != nil {
		return err
	}
	return readJSON(path, into)
}

func readJSON(path string, into any) error {
	content, err := text.ReadFile(path, maxConfigBytes)
	if err != nil {
		return err
	}
	if err := json.Unmarshal([]byte(content), into); err != nil {
		return fmt.Errorf("%s is not a config of timm or transformers (%w): mend it, or move it away", path, err)
	}
	return nil
}

func (s *source) readConfig() (config, error) {
	var stored storedConfig
	if err := s.readJSON(configFile, &stored); err != nil {
		return config{}, err
	}
	c, err := stored.config()
	if err == nil && stored.ModelType != "" && stored.Pretrained == nil {
		var p preprocessor
		if err := s.readJSON(preprocessorFile, &p); err != nil {
			return c, err
		}
		err = p.apply(&c)
	}
	return c, err
}

func (s storedConfig) config() (c config, err error) {
	recipe := cmp.Or(s.Pretrained, &s.timmRecipe)
	c = config{mean: recipe.Mean, std: recipe.Std, labels: s.LabelNames}
	if size := recipe.InputSize; size != nil {
		if len(size) != 3 || size[0] != 3 || CheckSize(size[2], size[1]) != nil {
			return c, fmt.Errorf("%s: input_size must be [3, height, width], with sides from %d to %d", configFile, smallestSide, largestSide)
		}
		c.height, c.width = size[1], size[2]
	}
	if c.labels == nil {
		if c.labels, err = s.names(); err != nil {
			return c, err
		}
	}
	switch activation := cmp.Or(s.Activation, s.ModelArgs.Activation, "relu"); {
	case s.Architecture != "" && !timmArchitectures.MatchString(s.Architecture):
		c.unfit = fmt.Errorf("the architecture is %q", s.Architecture)
	case s.Architecture == "" && s.ModelType != "" && s.ModelType != "resnet":
		c.unfit = fmt.Errorf("the architecture is %q", s.ModelType)
	case activation != "relu":
		c.unfit = fmt.Errorf("the activation is %q", activation)
	case cmp.Or(s.GlobalPool, "avg") != "avg" || cmp.Or(s.ModelArgs.OutputStride, 32) != 32:
		c.unfit = errors.New("its global_pool or output_stride is not the usual one")
	case s.ModelType == "resnet" || s.Architecture != "":
		c.strides = &network.Strides{InFirstStage: s.InFirstStage, InFirstOfBottleneck: s.InBottleneck}
	}
	return c, nil
}

// names lists id2label. Of ImageNet's synonyms it keeps the first.
func (s storedConfig) names() (names []string, err error) {
	for i := range len(s.Names) {
		name, found := s.Names[strconv.Itoa(i)]
		if !found {
			return nil, fmt.Errorf("%s: id2label has no name for class %d", configFile, i)
		}
		if len(s.Names) == imageNetClasses {
			name, _, _ = strings.Cut(name, ",")
		}
		names = append(names, name)
	}
	return names, nil
}

// preprocessor is transformers' preprocessor_config.json.
type preprocessor struct {
	Mean      []float32       `json:"image_mean"`
	Std       []float32       `json:"image_std"`
	Normalize *bool           `json:"do_normalize"`
	Rescale   *bool           `json:"do_rescale"`
	Factor    float32         `json:"rescale_factor"`
	Size      json.RawMessage `json:"size"`
}

func (p preprocessor) apply(c *config) error {
	if c.mean, c.std = p.Mean, p.Std; p.Normalize != nil && !*p.Normalize {
		c.mean, c.std = []float32{0, 0, 0}, []float32{1, 1, 1}
	}
	if p.Rescale != nil && !*p.Rescale {
		p.Factor = 1
	}
	for _, values := range [][]float32{c.mean, c.std} {
		for i := 0; p.Factor != 0 && i < len(values); i++ {
			values[i] /= 255 * p.Factor
		}
	}
	if p.Size == nil {
		return nil
	}
	var size struct {
		Height int `json:"height"`
		Width  int `json:"width"`
		Side   int `json:"shortest_edge"`
	}
	if json.Unmarshal(p.Size, &size.Side) != nil && json.Unmarshal(p.Size, &size) != nil {
		return fmt.Errorf("%s: size is neither a number nor a height and width", preprocessorFile)
	}
	c.height, c.width = cmp.Or(size.Height, size.Side), cmp.Or(size.Width, size.Side)
	if err := CheckSize(c.width, c.height); err != nil {
		return fmt.Errorf("%s: %w", preprocessorFile, err)
	}
	return nil
}
