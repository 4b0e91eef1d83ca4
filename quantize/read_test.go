package quantize

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/nlpodyssey/safetensors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
	"edged/models"
)

func read(t *testing.T, location string, options Options) (g *models.Graph, log string, err error) {
	t.Helper()
	var logged strings.Builder
	g, err = Reader{Options: options, Log: slog.New(slog.NewTextHandler(&logged, nil))}.Read(t.Context(), location)
	return g, logged.String(), err
}

func TestLabelsComeFromTheConfig(t *testing.T) {
	for dir, want := range map[string]string{"timm": "abcdef", "transformers": "abc"} {
		g, log, err := read(t, filepath.Join(small, dir), Options{})
		require.NoError(t, err)
		assert.Equal(t, strings.Split(want, ""), g.Card.Labels)
		assert.Equal(t, dir, g.Card.Origin)
		assert.Empty(t, log, "nothing is assumed")
	}
}

func TestEveryAssumptionIsSaid(t *testing.T) {
	_, log, err := read(t, small+"/checkpoint.pth", Options{Labels: strings.Split("abcde", "")})
	require.NoError(t, err)
	for _, want := range []string{"--size 224", "--mean 0.485,0.456,0.406", "--std 0.229,0.224,0.225", "--channels rgb", "head=fc.1", "bottleneck strides"} {
		assert.Contains(t, log, want)
	}
}

// checkpoint is timm's folder, open to change.
type checkpoint struct {
	tensors map[string]safetensors.TensorView
	config  map[string]any
}

func (c checkpoint) recipe() map[string]any { return c.config["pretrained_cfg"].(map[string]any) }

func (c checkpoint) set(name string, value float32) {
	copy(c.tensors[name].Data(), models.Bytes([]float32{value}))
}

func spoiled(t *testing.T, spoil func(checkpoint)) (dir string) {
	t.Helper()
	file, err := safetensors.Deserialize(testkit.Read(t, small+"/timm/model.safetensors"))
	require.NoError(t, err)
	c := checkpoint{tensors: map[string]safetensors.TensorView{}}
	for _, stored := range file.Tensors() {
		c.tensors[stored.Name] = stored.TensorView
	}
	require.NoError(t, json.Unmarshal(testkit.Read(t, small+"/timm/config.json"), &c.config))
	spoil(c)
	data, err := safetensors.Serialize(c.tensors, nil)
	require.NoError(t, err)
	config, err := json.Marshal(c.config)
	require.NoError(t, err)
	dir = filepath.Dir(testkit.Write(t, "model.safetensors", data))
	testkit.WriteIn(t, dir, configFile, config)
	return dir
}

func TestBadCheckpointsAreNamed(t *testing.T) {
	for want, spoil := range map[string]func(c checkpoint){
		"tensor layer2.0.bn1.bias is missing": func(c checkpoint) { delete(c.tensors, "layer2.0.bn1.bias") },
		"tensor conv1.weight is missing":      func(c checkpoint) { delete(c.tensors, "conv1.weight") },
		"tensor extra has no place":           func(c checkpoint) { c.tensors["extra"] = c.tensors["fc.bias"] },
		"tensor bn1.bias has the shape [6]":   func(c checkpoint) { c.tensors["bn1.bias"] = c.tensors["fc.bias"] },
		"claim one place":                     func(c checkpoint) { c.tensors["module.fc.bias"] = c.tensors["fc.bias"] },
		"tensor fc.bias is of the type I64": func(c checkpoint) {
			c.tensors["fc.bias"], _ = safetensors.NewTensorView(safetensors.I64, []uint64{6}, make([]byte, 48))
		},
		"tensor fc.bias holds NaN":              func(c checkpoint) { c.set("fc.bias", float32(math.NaN())) },
		"bn1.running_var holds a negative":      func(c checkpoint) { c.set("bn1.running_var", -1) },
		`the architecture is "resnetblur18"`:    func(c checkpoint) { c.config["architecture"] = "resnetblur18" },
		"global_pool":                           func(c checkpoint) { c.config["global_pool"] = "max" },
		"6 classes, and label_names":            func(c checkpoint) { c.config["label_names"] = []string{"a", "b"} },
		"nothing names its 6 classes":           func(c checkpoint) { delete(c.config, "label_names") },
		`names a class "unavailable"`:           func(c checkpoint) { c.config["label_names"].([]any)[0] = "unavailable" },
		"input_size must be [3, height, width]": func(c checkpoint) { c.recipe()["input_size"] = []int{3, 9999, 9999} },
		"three deviations must each be above 0": func(c checkpoint) { c.recipe()["std"] = []int{1, 0, 1} },
		"divide those for 0 to 255":             func(c checkpoint) { c.recipe()["mean"] = []int{124, 116, 104} },
		"what lies between them": func(c checkpoint) {
			c.tensors["fc.0.weight"], c.tensors["fc.3.weight"] = c.tensors["fc.weight"], c.tensors["fc.weight"]
			delete(c.tensors, "fc.weight")
		},
	} {
		_, _, err := read(t, spoiled(t, spoil), Options{})
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatCannotBeKnownIsNotGuessed(t *testing.T) {
	for name, want := range map[string]string{
		"legacy.pt":         "--shortcuts padded",
		"plain.safetensors": "--shortcuts none",
		"vgg.pth":           "give --size",
		"whole.pt":          "runs no pickled code",
		"unsupported.onnx":  "does not support: Gelu, HardSwish",
		".":                 "name the file",
	} {
		_, _, err := read(t, filepath.Join(small, name), Options{})
		assert.ErrorContains(t, err, want, name)
	}
}

func TestCutOffFilesAreRefused(t *testing.T) {
	for _, name := range []string{"plain.safetensors", "checkpoint.pth", "legacy.pt", "mixed.onnx"} {
		data := testkit.Read(t, filepath.Join(small, name))
		for _, length := range []int{5, 300, len(data) / 2, len(data) - 1} {
			_, _, err := read(t, testkit.Write(t, name, data[:length]), Options{})
			assert.ErrorContains(t, err, "cut off", "%s at %d", name, length)
		}
	}
	path := testkit.Write(t, "bottleneck.onnx", testkit.Read(t, small+"/bottleneck.onnx"))
	_, _, err := read(t, path, Options{})
	require.ErrorContains(t, err, "keep bottleneck.onnx.data beside")
	require.NoError(t, os.WriteFile(path+".data", []byte("short"), 0o600))
	_, _, err = read(t, path, Options{})
	assert.ErrorContains(t, err, "bottleneck.onnx.data is cut off")
}

func TestNothingIsAllocatedOnAClaim(t *testing.T) {
	legacy := testkit.Read(t, small+"/legacy.pt")
	header := `{"w":{"dtype":"F32","shape":[30000,30000],"data_offsets":[0,3600000000]}}`
	for want, data := range map[string][]byte{
		"ends too early":           bytes.Replace(legacy, []byte("X\x05\x00\x00\x00model"), []byte("X\xff\xff\xff\x7fmodel"), 1),
		"does not fit its storage": testkit.Read(t, small+"/expanded.pt"),
		"file is cut off":          append([]byte{byte(len(header)), 0, 0, 0, 0, 0, 0, 0}, header...),
		"header too large":         []byte("\xff\xff\xff\xff\xff\x00\x00\x00{}"),
		"git lfs pull":             []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 46807446\n"),
		"is empty":                 nil,
	} {
		path := testkit.Write(t, "weights.bin", data)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := read(t, path, Options{})
		runtime.ReadMemStats(&after)
		assert.ErrorContains(t, err, want)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20), want)
	}
}

func FuzzConfig(f *testing.F) {
	for _, name := range []string{"timm/config.json", "transformers/config.json", "transformers/preprocessor_config.json"} {
		f.Add(testkit.Read(f, filepath.Join(small, name)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var stored storedConfig
		var p preprocessor
		if json.Unmarshal(data, &stored) != nil || json.Unmarshal(data, &p) != nil {
			return
		}
		if c, err := stored.config(); err == nil && p.apply(&c) == nil && c.height != 0 {
			require.NoError(t, CheckSize(c.width, c.height))
		}
	})
}
