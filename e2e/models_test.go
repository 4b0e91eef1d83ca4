package e2e

import (
	"encoding/json"
	"fmt"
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

const weights = "timm/resnet18.a1_in1k"

var onCPU = []string{"EDGED_ACCELERATOR=cpu"}

func edged(t *testing.T) string { t.Helper(); return testkit.Path(t, "bin/edged") }

func jsonLines[T any](t *testing.T, env []string, arguments ...string) (values []T) {
	t.Helper()
	for _, line := range testkit.Run(t, env, edged(t), append(arguments, "--json")...).Stdout.Lines() {
		var value T
		require.NoError(t, json.Unmarshal([]byte(line), &value))
		values = append(values, value)
	}
	return values
}

func classify(t *testing.T, env []string, arguments ...string) []api.Classified {
	t.Helper()
	return jsonLines[api.Classified](t, env, append([]string{"classify"}, arguments...)...)
}

func agreement(t *testing.T, a, b []api.Classified) float64 {
	t.Helper()
	require.Len(t, a, len(b))
	same := 0
	for i := range a {
		if a[i].Top[0].Index == b[i].Top[0].Index {
			same++
		}
	}
	t.Logf("%d of %d agree", same, len(a))
	return float64(same) / float64(len(a))
}

func TestAllEXIFOrientationsGiveOneAnswer(t *testing.T) {
	lines := classify(t, onCPU, testkit.Shared(t, "data/exif"))
	require.Len(t, lines, 8)
	for _, line := range lines {
		assert.Equal(t, lines[0].Label, line.Label, line.Path)
	}
}

func TestClassifyKeepsTheOrderOfPhotosAndFrames(t *testing.T) {
	video := testkit.FFmpeg(t, "video.avi", "-loop", "1", "-i", shuttle(t), "-frames:v", "20", "-c:v", "mjpeg", "-q:v", "3")
	p := testkit.Run(t, append(onCPU, "EDGED_THREADS=3"), filepath.Join(string(testkit.Raced(t)), "bin/edged"), "classify", "--json", video, shuttle(t))
	lines := p.Stdout.Lines()
	require.Len(t, lines, 21)
	for i, line := range lines[:20] {
		assert.Contains(t, line, fmt.Sprintf(`{"path":%q,"frame":%d,"label":"space shuttle","confidence":`, video, i))
	}
	assert.Contains(t, lines[20], fmt.Sprintf(`{"path":%q,"label":"space shuttle",`, shuttle(t)))
}

func TestEvalCountsAFolderPerClass(t *testing.T) {
	dir, second := t.TempDir(), classify(t, onCPU, shuttle(t))[0].Top[1].Label
	for _, name := range []string{"space_shuttle/a.jpg", "812/a.jpg", second + "/a.jpg", "beagle/a.jpg"} {
		testkit.WriteIn(t, dir, name, testkit.Read(t, shuttle(t)))
	}
	wrong := `{"label":%q,"count":1,"top1":0,"taken_for":[{"label":"space shuttle","count":1}]}`
	worst := slices.Sorted(slices.Values([]string{fmt.Sprintf(wrong, "beagle"), fmt.Sprintf(wrong, second)}))
	assert.JSONEq(t, `{"count":4,"top1":0.5,"top5":0.75,"worst":[`+strings.Join(worst, ",")+`]}`, testkit.Run(t, onCPU, edged(t), "eval", "--json", dir).Stdout.String())
}

func TestSeveralModelsAreAveraged(t *testing.T) {
	// Each prefers another wrong class to red, by a little.
	biased := func(mean ...float32) string {
		g, err := models.Decode(colours.Model(t))
		require.NoError(t, err)
		g.Card.Recipe.Mean = [3]float32(mean)
		data, err := g.Encode()
		require.NoError(t, err)
		return testkit.Write(t, "biased,1.tflite", data)
	}
	dir, toGreen, toBlue := t.TempDir(), biased(1, -0.02, 1), biased(1, 1, -0.02)
	colours.Show(t, testkit.WriteIn(t, dir, "red/1.png", nil), colours.Red)
	top1 := func(arguments ...string) float64 {
		return *jsonLines[api.Evaluation](t, onCPU, append([]string{"eval", dir}, arguments...)...)[0].Top1
	}
	assert.Zero(t, top1("--model", toGreen)+top1("--model", toBlue))
	assert.EqualValues(t, 1, top1("--model", toGreen, "--model", toBlue))
	assertFails(t, testkit.Start(t, onCPU, edged(t), "eval", dir, "-m", toGreen, "-m", testkit.Built(t).Model()), 1, "different classes")
}

func TestTheGPUAgreesWithTheCPU(t *testing.T) {
	photos, err := filepath.Glob(testkit.Shared(t, "data/imagenet-val") + "/*.JPEG")
	require.NoError(t, err)
	gpu := classify(t, append(testkit.Lavapipe(t), "EDGED_ACCELERATOR=gpu"), photos[:60]...)
	assert.GreaterOrEqual(t, agreement(t, gpu, classify(t, onCPU, photos[:60]...)), 0.95)
}

func TestTheCheckCatchesTheDelegatesWrongShortcuts(t *testing.T) {
	// Taking the zero taps out again gives the plain ResNet that other tools write.
	g, err := models.Decode(testkit.Read(t, testkit.Built(t).Model()))
	require.NoError(t, err)
	for _, op := range g.Ops {
		if op.Kind == models.Conv && op.Inputs[1].Shape[1] == 2 {
			filters := op.Inputs[1]
			var firstTaps []byte
			for filter := range slices.Chunk(filters.Data, 4*filters.Channels()) {
				firstTaps = append(firstTaps, filter[:filters.Channels()]...)
			}
			filters.Data, filters.Shape[1], filters.Shape[2] = firstTaps, 1, 1
		}
	}
	data, err := g.Encode()
	require.NoError(t, err)
	plain := testkit.Write(t, "plain.tflite", data)
	assert.Equal(t, classify(t, onCPU, shuttle(t)), classify(t, onCPU, "--model", plain, shuttle(t)), "on the CPU they are one model")

	onGPU := append(testkit.Lavapipe(t), "EDGED_ACCELERATOR=gpu")
	refused := testkit.Start(t, onGPU, edged(t), "classify", "--model", plain, shuttle(t))
	assert.Equal(t, 1, refused.Wait())
	assert.Contains(t, refused.Stderr.String(), "disagrees with the CPU")
	assert.Empty(t, refused.Stdout.String())

	rows := jsonLines[api.Benchmark](t, onGPU, "bench", "--duration", "0s")
	require.Len(t, rows, 2, "edged's own model passes")
	assert.Contains(t, rows[1].Device, "llvmpipe")
	for _, row := range rows {
		assert.Positive(t, min(row.LoadMS, row.LatencyMS, row.CPUMS, row.MemoryMB), row.Accelerator)
	}
}

func TestAutoSaysWhyItTookTheCPU(t *testing.T) {
	check := func(env []string, why string) {
		p := testkit.Run(t, env, edged(t), "classify", shuttle(t))
		assert.Regexp(t, `^[^\n]*accelerator=cpu why="[^\n]*`+why+`[^\n]*\n$`, p.Stderr.String())
		assert.Contains(t, p.Stdout.String(), "space shuttle")
	}
	check(testkit.NoGPU, "was not found")
	check(testkit.Lavapipe(t), "is a software renderer")
}
