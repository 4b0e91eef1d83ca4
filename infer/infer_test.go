package infer

import (
	"bytes"
	"context"
	"encoding/gob"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"edged/infer/litert"
	"edged/internal/testkit"
	"edged/models"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// colours has the picture's mean red, green and blue, normalized, as its logits.
func colours(t *testing.T, labels ...string) string {
	t.Helper()
	input, output := &models.Tensor{Name: "input", Shape: []int{1, 2, 2, 3}}, &models.Tensor{Name: "mean", Shape: []int{1, 3}}
	data, err := (&models.Graph{
		Card:  models.Card{Labels: labels, Recipe: models.Recipe{Mean: [3]float32{0, 0.2, 0}, Std: [3]float32{1, 1, 0.5}}},
		Input: input, Outputs: []*models.Tensor{output},
		Ops: []*models.Op{{Kind: models.Mean, Inputs: []*models.Tensor{input, models.Constant("axes", []int{2}, []int32{1, 2})}, Output: output}},
	}).Encode()
	require.NoError(t, err)
	return testkit.Write(t, "colours.tflite", data)
}

func place(t *testing.T, path string) *Placed {
	t.Helper()
	model, err := Engine{RuntimeDir: testkit.Built(t).Runtime(), Accelerator: CPU}.Place(t.Context(), path, Hints{})
	require.NoError(t, err)
	t.Cleanup(model.Close)
	return model
}

func TestClassifierFollowsTheRecipe(t *testing.T) {
	classifier, err := place(t, colours(t, "red", "green", "blue")).NewClassifier(1)
	require.NoError(t, err)
	defer classifier.Close()
	ranking, err := classifier.Classify(bytes.Repeat([]byte{255, 51, 255}, 4)) // logits 1, 0, 2
	require.NoError(t, err)

	assert.Equal(t, "blue", ranking.Label)
	require.Len(t, ranking.Top, 3)
	for place, index := range []int{2, 0, 1} {
		assert.Equal(t, index, ranking.Top[place].Index)
		assert.InDelta(t, math.Exp(float64(2-place))/(1+math.E+math.E*math.E), ranking.Top[place].Confidence, 1e-5)
	}
	_, err = classifier.Classify([]byte{1, 2, 3})
	assert.ErrorContains(t, err, "takes pictures of 12 bytes")
}

func TestALabelCountThatDoesNotFitIsRefused(t *testing.T) {
	_, err := place(t, colours(t, "background", "red", "green", "blue")).NewClassifier(1)
	assert.ErrorIs(t, err, ErrBadModel)
}

func TestAModelFileMayBeOverwrittenWhileItRuns(t *testing.T) {
	path := testkit.Write(t, "model.tflite", testkit.Read(t, testkit.Built(t).Model()))
	classifier, err := place(t, path).NewClassifier(2)
	require.NoError(t, err)
	defer classifier.Close()
	picture := GeneratedPicture(224, 224, 1)
	before, err := classifier.Classify(picture)
	require.NoError(t, err)
	require.NoError(t, os.Truncate(path, 0))
	after, err := classifier.Classify(picture)
	require.NoError(t, err)
	assert.Equal(t, before, after)
}

func TestAnotherLibraryIsRefused(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Symlink(filepath.Join(testkit.Built(t).Runtime(), litert.GPULibrary), filepath.Join(dir, litert.RuntimeLibrary)))
	_, err := litert.Load(dir)
	assert.ErrorContains(t, err, "is not LiteRT 2.4.1")
}

// The real delegate is tested end to end. These children act out what a software renderer cannot show.
func TestPickingAnAccelerator(t *testing.T) {
	const adapter = "echo 'Selected adapter: Orin, arch=ampere, adapterType=Integrated GPU' >&2; "
	answer := func(latency time.Duration, outputs ...float32) string {
		var encoded bytes.Buffer
		require.NoError(t, gob.NewEncoder(&encoded).Encode(Trial{Latency: latency, Outputs: outputs}))
		return "cat " + testkit.Write(t, "trial", encoded.Bytes())
	}
	cpu := answer(10*time.Millisecond, 1, 5, 9)
	for _, c := range []struct {
		gpu, reason  string
		auto, forced bool // whether the GPU is taken
	}{
		{adapter + answer(15*time.Millisecond, 1.1, 5, 9), "Orin takes 15ms a frame, the CPU 10ms", true, true},
		{adapter + answer(30*time.Millisecond, 1, 5, 9), "much slower", false, true},
		{adapter + answer(time.Millisecond, 5, 1, 9), "disagrees with the CPU", false, false},
		{adapter + answer(time.Millisecond, 1, float32(math.NaN()), 9), "disagrees with the CPU", false, false},
		{adapter + "kill -ILL $$", "crashed (signal: illegal instruction", false, false},
		{adapter + "echo 'SIGSEGV: segmentation violation' >&2; echo rip >&2; exit 2", "crashed (SIGSEGV", false, false},
		{adapter + "echo 'edged: out of memory' >&2; exit 1", "failed (out of memory)", false, false},
		{"exit 1", "was not found", false, false},
	} {
		engine := Engine{RuntimeDir: testkit.Built(t).Runtime(), Accelerator: Auto, Threads: 1}
		engine.Child = func(ctx context.Context, _ string, options litert.Options, _ time.Duration) *exec.Cmd {
			return exec.CommandContext(ctx, "sh", "-c", map[bool]string{true: c.gpu, false: cpu}[options.GPU])
		}
		path := colours(t, "red", "green", "blue")
		model, err := engine.Place(t.Context(), path, Hints{})
		require.NoError(t, err)
		assert.Equal(t, c.auto, model.Options.GPU, c.reason)
		assert.Contains(t, model.Reason, c.reason)
		model.Close()

		engine.Accelerator = GPU
		if model, err = engine.Place(t.Context(), path, Hints{}); !c.forced {
			require.ErrorContains(t, err, c.reason)
			continue
		}
		require.NoError(t, err)
		assert.True(t, model.Options.GPU)
		model.Close()
	}
}
