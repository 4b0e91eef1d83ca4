package quantize

import (
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/infer"
	"edged/infer/litert"
	"edged/internal/testkit"
	"edged/models"
)

const small = "testdata/small"

var networks = flag.String("networks", small, "the folder that small.py or large.py wrote")

// reference is a network, and PyTorch's logits for its patterns.
type reference struct {
	Weights string
	Options Options
	Logits  []float32
}

func references(t *testing.T, dir string) (cases []reference) {
	t.Helper()
	require.NoError(t, json.Unmarshal(testkit.Read(t, filepath.Join(dir, "cases.json")), &cases))
	require.NotEmpty(t, cases)
	return cases
}

func (r reference) read(t *testing.T, dir string) *models.Graph {
	t.Helper()
	reader := Reader{Options: r.Options, Log: slog.New(slog.DiscardHandler)}
	for i := range len(r.Logits) / 2 {
		reader.Labels = append(reader.Labels, fmt.Sprint(i))
	}
	g, err := reader.Read(t.Context(), filepath.Join(dir, r.Weights))
	require.NoError(t, err)
	return g
}

func newJob(t *testing.T, precision Precision) Job {
	t.Helper()
	library, err := litert.Load(testkit.Built(t).Runtime())
	require.NoError(t, err)
	return Job{Library: library, Threads: 2, Precision: precision}
}

// patterns are the pictures of testdata/networks.py.
func patterns(g *models.Graph) (pictures [][]byte) {
	for _, n := range []int{1, 9} {
		picture := make([]byte, g.Input.Len())
		for i := range picture {
			y, x, channel := i/3/g.Width(), i/3%g.Width(), i%3
			picture[i] = byte(x*x/n + x*y/7 + y*(channel+1)*n)
		}
		pictures = append(pictures, picture)
	}
	return pictures
}

func answers(t *testing.T, g *models.Graph) (logits []float32) {
	t.Helper()
	runner, err := newJob(t, FP32).start(g)
	require.NoError(t, err)
	defer runner.Close()
	require.True(t, runner.Whole(), "XNNPACK takes every operation")
	for _, picture := range patterns(g) {
		outputs, err := runner.Run(picture)
		require.NoError(t, err)
		logits = append(logits, outputs[0]...)
	}
	return logits
}

// worstError is the largest difference, as a share of the largest value wanted.
func worstError(t *testing.T, got, want []float32) (worst float64) {
	t.Helper()
	require.Len(t, got, len(want))
	for i := range want {
		worst = max(worst, math.Abs(float64(got[i]-want[i])))
	}
	return worst / float64(max(slices.Max(want), -slices.Min(want)))
}

func convert(t *testing.T, g *models.Graph, precision Precision) (*models.Graph, []byte, Report) {
	t.Helper()
	data, report, err := newJob(t, precision).Run(t.Context(), g)
	require.NoError(t, err)
	result, err := models.Decode(data)
	require.NoError(t, err)
	return result, data, report
}

// againstGPU returns the GPU delegate's deviation from the CPU. The delegate fails unless it takes every operation.
func againstGPU(t *testing.T, data []byte) float64 {
	t.Helper()
	for _, variable := range testkit.Lavapipe(t) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	model, err := infer.Parse("test", data)
	require.NoError(t, err)
	var logits [2][]float32
	for i, gpu := range []bool{true, false} {
		runner, err := model.Start(newJob(t, Int8).Library, litert.Options{GPU: gpu, Threads: 2})
		require.NoError(t, err)
		for seed := range uint64(2) {
			outputs, err := runner.Run(infer.GeneratedPicture(model.Width(), model.Height(), 100+seed))
			require.NoError(t, err)
			logits[i] = append(logits[i], outputs[0]...)
		}
		assert.True(t, runner.Whole())
		runner.Close()
	}
	return infer.Deviation(logits[0], logits[1])
}

func TestMain(m *testing.M) {
	litert.Mute()
	os.Exit(m.Run())
}

func eachNetwork(t *testing.T, test func(t *testing.T, r reference, g *models.Graph)) {
	t.Helper()
	for _, r := range references(t, *networks) {
		t.Run(regexp.MustCompile(`\W`).ReplaceAllString(r.Weights, "_"), func(t *testing.T) { test(t, r, r.read(t, *networks)) })
	}
}

func TestNetworksMatchPyTorch(t *testing.T) {
	eachNetwork(t, func(t *testing.T, r reference, g *models.Graph) {
		t.Helper()
		worst := worstError(t, answers(t, g), r.Logits)
		t.Logf("largest error: %.1e of the largest logit", worst)
		assert.Less(t, worst, 1e-3)
	})
}

func TestNetworksRunInInt8OnBothDelegates(t *testing.T) {
	eachNetwork(t, func(t *testing.T, _ reference, g *models.Graph) {
		t.Helper()
		_, data, report := convert(t, g, Int8)
		gpu := againstGPU(t, data)
		t.Logf("%.1f MB; deviation from float %.3f, of the GPU from the CPU %.3f", float64(len(data))/1e6, report.Deviation, gpu)
		assert.Less(t, report.Deviation, 0.25)
		assert.Less(t, gpu, 0.15)
	})
}
