package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
	"edged/models"
)

// quantized returns the new model's path, and the process that made it.
func quantized(t *testing.T, arguments ...string) (string, *testkit.Process) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.tflite")
	return path, testkit.Run(t, nil, edged(t), append([]string{"quantize", "-o", path}, arguments...)...)
}

// validated returns a model's answers to the validation photos.
func validated(t *testing.T, model string) []api.Classified {
	t.Helper()
	answers := classify(t, onCPU, "--model", model, testkit.Shared(t, "data/imagenet-val"))
	require.Len(t, answers, 1300)
	return answers
}

func TestInt8AgreesWithFloat(t *testing.T) {
	float, _ := quantized(t, weights, "--precision", "fp32")
	calibrated, p := quantized(t, weights, "--calibrate", testkit.Shared(t, "data/calibration"))
	assert.Contains(t, p.Stdout.String(), " of 20, ")
	assert.Less(t, p.PeakMemory(), int64(1e9))
	want := validated(t, float)
	assert.GreaterOrEqual(t, agreement(t, validated(t, calibrated), want), 0.985)
	assert.GreaterOrEqual(t, agreement(t, validated(t, testkit.Built(t).Model()), want), 0.973)
}

func TestATrainingCheckpointBecomesAModel(t *testing.T) {
	folder := t.TempDir()
	for _, class := range []string{"shut", "open", "ajar", "Gone", "blocked"} {
		testkit.WriteIn(t, folder, class+"/a.jpg", testkit.Read(t, shuttle(t)))
		testkit.WriteIn(t, folder, class+"/b.jpg", testkit.Read(t, shuttle(t)))
	}
	path, p := quantized(t, testkit.Path(t, "quantize/testdata/small/checkpoint.pth"), "--labels", folder, "--calibrate", folder,
		"--size", "96x64", "--mean", "0.4,0.5,0.6", "--channels", "bgr", "--fit", "pad")
	assert.Contains(t, p.Stderr.String(), "assuming --std 0.229,0.224,0.225")
	assert.NotContains(t, p.Stderr.String(), "assuming --mean")
	assert.Regexp(t, `^wrote .*: int8, 0.1 MB, 5 classes, 96x64, .*s a picture on this CPU\nagainst float, on photos that were not calibrated on: the same class for 1 of 1,`, p.Stdout.String())

	g, err := models.Decode(testkit.Read(t, path))
	require.NoError(t, err)
	assert.Equal(t, []string{"Gone", "ajar", "blocked", "open", "shut"}, g.Card.Labels)
	assert.Equal(t, models.Recipe{Mean: [3]float32{0.6, 0.5, 0.4}, Std: [3]float32{0.225, 0.224, 0.229}, Fit: models.Fit{Pad: true}}, g.Card.Recipe)
	assert.Contains(t, g.Card.Labels, classify(t, onCPU, "--model", path, shuttle(t))[0].Label)
}
