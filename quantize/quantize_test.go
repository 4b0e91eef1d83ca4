package quantize

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nlpodyssey/safetensors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/infer"
	"edged/infer/litert"
	"edged/internal/testkit"
	"edged/models"
	"edged/quantize/hub"
)

var quiet = slog.New(slog.DiscardHandler)

func newJob(t *testing.T, g *models.Graph) Job {
	t.Helper()
	library, err := litert.Load(testkit.Built(t).Runtime())
	require.NoError(t, err)
	return Job{Library: library, Threads: 2, Float: g}
}

func logits(t *testing.T, j Job, g *models.Graph, picture []byte) []float32 {
	t.Helper()
	runner, err := start(j.Library, g, j.Threads)
	require.NoError(t, err)
	defer runner.Close()
	require.True(t, runner.Whole(), "XNNPACK takes every operation")
	outputs, err := runner.Run(picture)
	require.NoError(t, err)
	return outputs[0]
}

func TestFloatGraphMatchesTimm(t *testing.T) {
	client, err := hub.FromEnvironment()
	require.NoError(t, err)
	g, err := Read(t.Context(), "timm/resnet18.a1_in1k", nil, client, quiet)
	require.NoError(t, err)
	assert.Equal(t, "beagle", g.Card.Labels[162])

	var got []float32
	for _, n := range []int{1, 9} {
		picture := make([]byte, g.Input.Len())
		for i := range picture {
			y, x, channel := i/3/224, i/3%224, i%3
			picture[i] = byte(x*x/n + x*y/7 + y*(channel+1)*n)
		}
		got = append(got, logits(t, newJob(t, g), g, picture)...)
	}
	want := models.View[float32](testkit.Read(t, "testdata/timm_logits.f32"))
	require.Len(t, got, len(want))
	worst := 0.0
	for i := range want {
		worst = max(worst, math.Abs(float64(got[i]-want[i])))
	}
	t.Logf("largest difference from timm: %.1e", worst)
	assert.Less(t, worst, 1e-3)
}

// checkpoint is a narrow ResNet with seeded weights, as timm would save it.
type checkpoint struct {
	weights weights
	config  timmConfig
}

func newCheckpoint(height, width int) checkpoint {
	c := checkpoint{weights: weights{}, config: timmConfig{Architecture: "resnet18", LabelNames: []string{"a", "b", "c", "d", "e", "f"}}}
	c.config.Pretrained.InputSize, c.config.Pretrained.Mean, c.config.Pretrained.Std = []int{3, height, width}, [3]float32{.5, .5, .5}, [3]float32{.3, .3, .3}
	random := rand.New(rand.NewPCG(1, 2))
	add := func(name string, mean, deviation float64, shape ...int) {
		values := make([]float32, (&models.Tensor{Shape: shape}).Len())
		for i := range values {
			values[i] = float32(mean + deviation*random.NormFloat64())
		}
		c.weights[name] = models.Constant(name, shape, values)
	}
	const channels = 8
	layer := func(conv, norm string, in, side int) {
		add(conv+".weight", 0, math.Sqrt(2/float64(in*side*side)), channels, in, side, side)
		add(norm+".weight", 1, 0.1, channels)
		add(norm+".bias", 0, 0.1, channels)
		add(norm+".running_mean", 0, 0.1, channels)
		add(norm+".running_var", 1, 0.1, channels)
	}
	layer("conv1", "bn1", 3, 7)
	for stage := 1; stage <= 4; stage++ {
		block := fmt.Sprintf("layer%d.0.", stage)
		layer(block+"conv1", block+"bn1", channels, 3)
		layer(block+"conv2", block+"bn2", channels, 3)
		if stage > 1 {
			layer(block+"downsample.0", block+"downsample.1", channels, 1)
		}
	}
	add("fc.weight", 0, 1, 6, channels)
	add("fc.bias", 0, 1, 6)
	return c
}

// save returns the folder.
func (c checkpoint) save(t *testing.T) string {
	t.Helper()
	views := map[string]safetensors.TensorView{}
	for name, tensor := range c.weights {
		var shape []uint64
		for _, side := range tensor.Shape {
			shape = append(shape, uint64(side))
		}
		view, err := safetensors.NewTensorView(safetensors.F32, shape, tensor.Data)
		require.NoError(t, err)
		views[name] = view
	}
	data, err := safetensors.Serialize(views, nil)
	require.NoError(t, err)
	config, err := json.Marshal(c.config)
	require.NoError(t, err)
	dir := filepath.Dir(testkit.Write(t, weightsFile, data))
	testkit.WriteIn(t, dir, configFile, config)
	return dir
}

func (c checkpoint) job(t *testing.T) Job {
	t.Helper()
	g, err := Read(t.Context(), c.save(t), nil, hub.Client{}, quiet)
	require.NoError(t, err)
	return newJob(t, g)
}

func quantized(t *testing.T, j Job) []byte {
	t.Helper()
	pictures, _ := j.Generated(t.Context())
	g, err := j.Int8(pictures, false)
	require.NoError(t, err)
	data, err := g.Encode()
	require.NoError(t, err)
	return data
}

func TestRewritesChangeNoAnswer(t *testing.T) {
	for _, size := range [][2]int{{64, 64}, {72, 100}, {57, 71}} {
		j := newCheckpoint(size[0], size[1]).job(t)
		pictures, _ := j.Generated(t.Context())
		g := j.Float.Clone()
		seen, err := calibrate(j.Library, g, pictures, 1)
		require.NoError(t, err)
		toInt8(g, seen, false)
		picture := infer.GeneratedPicture(size[1], size[0], 99)
		plain := logits(t, j, g, picture)

		widenStridedPoints(g)
		packStem(g)
		assert.Equal(t, plain, logits(t, j, g, picture), size)
		assert.Equal(t, size[0]%2 == 0, slices.ContainsFunc(g.Ops, func(op *models.Op) bool { return op.Kind == models.SpaceToDepth }))
		assert.False(t, slices.ContainsFunc(g.Ops, func(op *models.Op) bool {
			return op.Kind == models.Conv && op.Stride == 2 && op.Inputs[1].Shape[1] == 1
		}))
	}
}

func TestTheSameWeightsGiveTheSameBytes(t *testing.T) {
	j := newCheckpoint(64, 64).job(t)
	assert.Equal(t, quantized(t, j), quantized(t, j))
}

func TestADeadChannelKeepsItsBias(t *testing.T) {
	c := newCheckpoint(64, 64)
	floats(c.weights["layer4.0.bn2.weight"])[0], floats(c.weights["layer4.0.bn2.bias"])[0] = 1e-12, 30
	j := c.job(t)
	deviation, err := j.Check(t.Context(), testkit.Write(t, "model.tflite", quantized(t, j)))
	require.NoError(t, err)
	assert.Less(t, deviation, 0.05)
}

func TestCheckRefusesAFileThatAnswersDifferently(t *testing.T) {
	c := newCheckpoint(64, 64)
	right := c.job(t)
	slices.Reverse(floats(c.weights["fc.weight"]))
	_, err := right.Check(t.Context(), testkit.Write(t, "model.tflite", quantized(t, c.job(t))))
	assert.ErrorContains(t, err, "does not answer as the float graph does")
}

func TestBadCheckpointsAreNamed(t *testing.T) {
	for want, spoil := range map[string]func(c *checkpoint){
		"tensor layer2.0.bn1.bias is missing":   func(c *checkpoint) { delete(c.weights, "layer2.0.bn1.bias") },
		"tensor conv1.weight is missing":        func(c *checkpoint) { delete(c.weights, "conv1.weight") },
		"tensor extra has no place":             func(c *checkpoint) { c.weights["extra"] = c.weights["fc.bias"] },
		"tensor bn1.bias has the shape [6]":     func(c *checkpoint) { c.weights["bn1.bias"] = c.weights["fc.bias"] },
		"tensor fc.bias is empty or holds NaN":  func(c *checkpoint) { floats(c.weights["fc.bias"])[2] = float32(math.NaN()) },
		"bn1.running_var holds a negative":      func(c *checkpoint) { floats(c.weights["bn1.running_var"])[0] = -1 },
		`the architecture is "resnetblur18"`:    func(c *checkpoint) { c.config.Architecture = "resnetblur18" },
		"6 classes, and label_names":            func(c *checkpoint) { c.config.LabelNames = c.config.LabelNames[1:] },
		`label_names has "unavailable"`:         func(c *checkpoint) { c.config.LabelNames[0] = "unavailable" },
		"input_size must be [3, height, width]": func(c *checkpoint) { c.config.Pretrained.InputSize = []int{3, 9999, 9999} },
		"three deviations must each be above 0": func(c *checkpoint) { c.config.Pretrained.Std[1] = 0 },
	} {
		c := newCheckpoint(64, 64)
		spoil(&c)
		_, err := Read(t.Context(), c.save(t), nil, hub.Client{}, quiet)
		assert.ErrorContains(t, err, want)
	}

	path := filepath.Join(newCheckpoint(64, 64).save(t), weightsFile)
	require.NoError(t, os.Truncate(path, 9000))
	_, err := Read(t.Context(), path, nil, hub.Client{}, quiet)
	assert.ErrorContains(t, err, "cut off")
}
