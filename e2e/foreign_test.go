package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
	"edged/internal/testkit/colours"
	"edged/models"
)

// samePictures returns 40 photos at a model's size: as one file of RGB bytes, and as a folder of PNG files.
func samePictures(t *testing.T, side int) (raw, folder string) {
	t.Helper()
	raw, folder = testkit.FFmpeg(t, "pictures.rgb", "-pattern_type", "glob", "-i", testkit.Shared(t, "data/imagenet-val")+"/*.JPEG", "-frames:v", "40",
		"-vf", fmt.Sprintf("scale=%d:%[1]d", side), "-f", "rawvideo", "-pix_fmt", "rgb24"), t.TempDir()
	for i, rgb := range slices.Collect(slices.Chunk(testkit.Read(t, raw), 3*side*side)) {
		picture := &image.NRGBA{Stride: 4 * side, Rect: image.Rect(0, 0, side, side)}
		for pixel := range slices.Chunk(rgb, 3) {
			picture.Pix = append(append(picture.Pix, pixel...), 255)
		}
		var encoded bytes.Buffer
		require.NoError(t, png.Encode(&encoded, picture))
		testkit.WriteIn(t, folder, fmt.Sprintf("%02d.png", i), encoded.Bytes())
	}
	return raw, folder
}

func interpret(t *testing.T, model, raw string) []string {
	t.Helper()
	return testkit.Run(t, nil, testkit.Python(t), "testdata/interpret.py", model, raw).Stdout.Lines()
}

func TestOtherPeoplesModelsAnswerAsInPython(t *testing.T) {
	for name, side := range map[string]int{"mobilenet_v1_0.25_128_quant": 128, "tf2_mobilenet_v2_1.0_224_ptq": 224, "vww_96_int8": 96, "vww_96_float": 96} {
		model := testkit.Shared(t, "data/tflite/"+name+".tflite")
		raw, folder := samePictures(t, side)
		arguments := []string{"--model", model, folder}
		if name == "vww_96_float" {
			assertFails(t, testkit.Start(t, onCPU, edged(t), "classify", "--model", model, folder), 1, "give --input-range")
			arguments = append(arguments, "--input-range=0..1")
		}
		var indices []string
		for _, line := range classify(t, onCPU, arguments...) {
			indices = append(indices, fmt.Sprint(line.Top[0].Index))
		}
		assert.Len(t, indices, 40)
		assert.Equal(t, interpret(t, model, raw), indices, name)
	}
}

func TestOurOwnModelOpensElsewhere(t *testing.T) {
	raw, _ := samePictures(t, 224)
	assert.Greater(t, len(slices.Compact(interpret(t, testkit.Built(t).Model(), raw))), 20)
	// Without its card, only the standard metadata is left to say how to use it.
	foreign := testkit.Write(t, "foreign.tflite", disown(testkit.Read(t, testkit.Built(t).Model())))
	assert.Equal(t, classify(t, onCPU, shuttle(t)), classify(t, onCPU, "--model", foreign, shuttle(t)))
}

// disown renames the metadata entries of the given names, and edged's own.
func disown(model []byte, entries ...string) []byte {
	for _, name := range append(entries, "edged") {
		stored := append([]byte{byte(len(name)), 0, 0, 0}, name...)
		model = bytes.Replace(model, stored, append(stored[:4:4], strings.Repeat("x", len(name))...), 1)
	}
	return model
}

// meanModel says nothing of itself, and gives the means of its input over two axes.
func meanModel(t *testing.T, shape []int, axes []int32, outputs ...[]int) string {
	t.Helper()
	g := &models.Graph{Input: &models.Tensor{Name: "input", Shape: shape}}
	for _, shape := range outputs {
		output := &models.Tensor{Name: "mean", Shape: shape}
		g.Outputs = append(g.Outputs, output)
		g.Ops = append(g.Ops, &models.Op{Kind: models.Mean, Inputs: []*models.Tensor{g.Input, models.Constant("axes", []int{len(axes)}, axes)}, Output: output})
	}
	data, err := g.Encode()
	require.NoError(t, err)
	return testkit.Write(t, "mean.tflite", bytes.ReplaceAll(disown(data, "TFLITE_METADATA"), []byte("labels.txt"), []byte("readme.txt")))
}

func TestLayoutsAndOutputsOfOtherModels(t *testing.T) {
	blue := filepath.Join(t.TempDir(), "blue.png")
	colours.Show(t, blue, colours.Blue)
	first := func(model, labels, inputRange string) string {
		line := classify(t, onCPU, "--model", model, "--labels", testkit.Write(t, "labels.txt", []byte(labels)), "--input-range="+inputRange, blue)[0]
		return fmt.Sprintf("%s %.3f", line.Label, line.Confidence)
	}
	planar, grey := meanModel(t, []int{1, 3, 8, 6}, []int32{2, 3}, []int{1, 3}), meanModel(t, []int{1, 8, 8, 1}, []int32{1, 2}, []int{1, 1})
	assert.Equal(t, "b 0.787", first(planar, "0 r\r\n1 g\r\n2 b\r\n", "-1..1"), "e / (e + 2/e)")
	assert.Equal(t, "b 0.982", first(planar, "background\nr\ng\nb", "imagenet"))
	assert.Equal(t, "dark 0.684", first(grey, "dark\nlight", "-1..1"), "blue is 29 in grey, so the one logit is -0.773")

	for want, arguments := range map[string][]string{
		"3 classes, and .* has 2 labels": {planar, "--input-range=0..1", "--labels", testkit.Write(t, "two.txt", []byte("a\nb"))},
		"looks like a detector":          {meanModel(t, []int{1, 8, 8, 3}, []int32{1, 2}, []int{1, 3}, []int{1, 3})},
		"or a segmenter":                 {meanModel(t, []int{1, 8, 8, 3}, []int32{3}, []int{1, 8, 8})},
		"not that of one picture":        {meanModel(t, []int{1, 8, 3}, []int32{1}, []int{1, 3})},
		"Edge TPU":                       {testkit.Shared(t, "data/tflite/mobilenet_v1_0.25_128_quant_edgetpu.tflite")},
	} {
		assertFails(t, testkit.Start(t, onCPU, edged(t), append([]string{"classify", blue, "--model"}, arguments...)...), 1, want)
	}
}

func TestABackgroundClassShiftsNoLabel(t *testing.T) {
	model := testkit.Shared(t, "data/tflite/tf2_mobilenet_v2_1.0_224_ptq.tflite")
	_, thousand, _ := strings.Cut(string(testkit.Read(t, testkit.Shared(t, "data/tflite/imagenet_labels.txt"))), "\n")
	assert.Equal(t, "space shuttle", classify(t, onCPU, "--model", model, "--labels", testkit.Write(t, "labels.txt", []byte(thousand)), shuttle(t))[0].Label)
	dir := filepath.Dir(filepath.Dir(testkit.Write(t, "812/a.jpg", testkit.Read(t, shuttle(t)))))
	assert.EqualValues(t, 1, *jsonLines[api.Evaluation](t, onCPU, "eval", "--model", model, dir)[0].Top1)
}

func TestTheDaemonRunsOtherPeoplesModels(t *testing.T) {
	t.Parallel()
	model, labels := testkit.Shared(t, "data/tflite/vww_96_float.tflite"), testkit.Shared(t, "data/tflite/vww_labels.txt")
	d := newDevice(t, "EDGED_SOURCE="+testkit.Shared(t, "data/photos/pizza.jpg"), "EDGED_MODEL="+model, "EDGED_MODEL_LABELS="+labels)
	assertFails(t, d.edged("run"), 2, "EDGED_MODEL_INPUT_RANGE")
	subscriber := d.withBroker()
	d.run("EDGED_MODEL_INPUT_RANGE=0..1")
	subscriber.Await(zone+"label", "non_person")

	assert.Zero(t, d.edged("model", "use", model, "--zone=main/all", "--input-range=0..1").Wait())
	subscriber.Await(zone+"label", "class 0")
	testkit.Run(t, nil, edged(t), "model", "pack", model, "--input-range=0..1", "--labels", testkit.Write(t, "l.txt", []byte("nobody\nsomebody")), "-o", d.state+"/packed.tflite")
	d.write("zones.yaml", "zones: [{name: all, box: [0, 0, 1, 1], model: packed.tflite}]")
	d.reload()
	subscriber.Await(zone+"label", "nobody")

	raw, _ := samePictures(t, 96)
	assert.Equal(t, interpret(t, model, raw), interpret(t, d.state+"/packed.tflite", raw))
	assert.Regexp(t, `input +96x96, float32.*\nrecipe +0\.\.1, from edged model pack.*\noutput .*probabilities\nclasses +2: nobody \| somebody.*\noperations +14 CONV_2D.*\nCPU +yes`,
		testkit.Run(t, onCPU, edged(t), "inspect", d.state+"/packed.tflite").Stdout.String())
}
