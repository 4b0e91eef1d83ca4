package quantize

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/infer"
	"edged/models"
)

// smallNetwork returns the first small case with these weights.
func smallNetwork(t *testing.T, weights string) *models.Graph {
	t.Helper()
	cases := references(t, small)
	return cases[slices.IndexFunc(cases, func(r reference) bool { return r.Weights == weights })].read(t, small)
}

func layer(g *models.Graph, name string) *models.Op {
	return g.Ops[slices.IndexFunc(g.Ops, func(op *models.Op) bool { return op.Output.Name == name })]
}

// withPhotos gives the job photos that are named by their seeds.
func withPhotos(j Job, g *models.Graph, count int) Job {
	for i := range count {
		j.Photos = append(j.Photos, strconv.Itoa(1000+i))
	}
	j.Decode = func(paths []string) Pictures {
		return func(yield func([]byte, error) bool) {
			for _, path := range paths {
				if seed, err := strconv.ParseUint(path, 10, 64); !yield(infer.GeneratedPicture(g.Width(), g.Height(), seed), err) {
					return
				}
			}
		}
	}
	return j
}

func TestEqualizingChangesNoAnswer(t *testing.T) {
	for _, weights := range []string{"checkpoint.pth", "mixed.onnx", "vgg.pth"} {
		g := smallNetwork(t, weights)
		before, head := answers(t, g), slices.Clone(floats(g.Ops[len(g.Ops)-1].Inputs[1]))
		j := withPhotos(newJob(t, Int8), g, 8)
		extents, err := j.measureExtents(t.Context(), g, sample{photos: j.Photos})
		require.NoError(t, err)
		equalize(g, extents, 1)
		assert.NotEqual(t, head, floats(g.Ops[len(g.Ops)-1].Inputs[1]), weights)
		assert.Less(t, worstError(t, answers(t, g), before), 1e-4, weights)
	}
}

func TestUnevenChannelsAreEvenedOut(t *testing.T) {
	g := smallNetwork(t, "timm")
	// One channel grows a hundredfold, and the next layer takes that back.
	first, second := layer(g, "layer1.0.conv1"), layer(g, "layer1.0.conv2")
	filters, bias, next := floats(first.Inputs[1]), floats(first.Inputs[2]), floats(second.Inputs[1])
	for i := range len(filters) / len(bias) {
		filters[i] *= 100
	}
	bias[0] *= 100
	for i := 0; i < len(next); i += len(bias) {
		next[i] /= 100
	}
	j := withPhotos(newJob(t, Int8), g, 40)
	_, report, err := j.Run(t.Context(), g)
	require.NoError(t, err)
	t.Log(report.Deviation)
	assert.Less(t, report.Deviation, 0.05)
}

func TestRoundingMakesUpForItsErrors(t *testing.T) {
	const inputs, filters, samples = 16, 50, 400
	random := rand.New(rand.NewPCG(1, 2))
	b := &block{sums: make([]float64, inputs), products: make([]float32, inputs*inputs)}
	for i := range inputs {
		b.inputs = append(b.inputs, i)
	}
	// The inputs go up and down together, as neighbouring pixels do.
	var seen [samples][inputs]float64
	for s := range seen {
		common := 1 + random.NormFloat64()
		for i := range inputs {
			seen[s][i] = common + 0.1*random.NormFloat64()
			b.sums[i] += seen[s][i]
		}
		for i := range b.products {
			b.products[i] += float32(seen[s][i/inputs] * seen[s][i%inputs])
		}
	}
	weights, stored := make([]float32, filters*inputs), make([]int8, filters*inputs)
	for i := range weights {
		weights[i] = float32(20 * random.NormFloat64())
	}
	shifts := b.round(weights, slices.Repeat([]float32{1}, filters), stored, samples)

	var nearest, compensated float64
	for filter, shift := range shifts {
		var mean float64
		for _, x := range seen {
			var plain, ours float64
			for i, weight := range weights[filter*inputs:][:inputs] {
				plain += x[i] * (float64(weight) - math.Round(float64(weight)))
				ours += x[i] * float64(weight-float32(stored[filter*inputs+i]))
			}
			nearest, compensated, mean = nearest+plain*plain, compensated+ours*ours, mean+ours/samples
		}
		assert.InDelta(t, mean, shift, 1e-4, "the bias can take back the mean error")
	}
	assert.Less(t, compensated, nearest/5)
}

func TestARangeLeavesOutARareExtremeOnlyWhereThatIsCheap(t *testing.T) {
	values := make([]float32, 1<<20)
	for i := range values {
		values[i] = float32(i%1000) / 1000
	}
	values[0] = 2
	h := histogram{reach: 2}
	h.add(values)
	low, early := h.bestRange(0)
	_, deep := h.bestRange(1)
	assert.Zero(t, low)
	assert.InDelta(t, 1.3, early, 0.3)
	assert.InDelta(t, 2, deep, 0.02)
}

func TestRewritesChangeNoAnswer(t *testing.T) {
	for _, size := range [][2]int{{64, 64}, {72, 100}, {57, 71}} {
		g := reference{Weights: "timm", Options: Options{Height: size[0], Width: size[1]}, Logits: make([]float32, 12)}.read(t, small)
		plain := answers(t, g)
		widenStridedPoints(g)
		packStem(g)
		assert.Less(t, worstError(t, answers(t, g), plain), 1e-5, size)
		assert.Equal(t, size[0]%2 == 0, slices.ContainsFunc(g.Ops, func(op *models.Op) bool { return op.Kind == models.SpaceToDepth }))
		assert.False(t, slices.ContainsFunc(g.Ops, func(op *models.Op) bool {
			return op.Kind == models.Conv && op.Stride == 2 && op.Inputs[1].Shape[1] == 1
		}))
	}
}

func TestTheSameInputGivesTheSameBytesOnAnyNumberOfThreads(t *testing.T) {
	var files [2][]byte
	for i := range files {
		g := smallNetwork(t, "checkpoint.pth")
		j := withPhotos(newJob(t, Int8), g, 12)
		j.Threads = 1 + 2*i
		var err error
		files[i], _, err = j.Run(t.Context(), g)
		require.NoError(t, err)
	}
	assert.Equal(t, files[0], files[1])
}

func TestTheCheckIsOnPhotosThatWereNotCalibratedOn(t *testing.T) {
	for photos, want := range map[int]int{1: 0, 6: 1, 200: 20, 5000: 100} {
		g := &models.Graph{Input: &models.Tensor{Shape: []int{1, 16, 16, 3}}}
		j := withPhotos(Job{}, g, photos)
		calibration, heldOut := j.split(g)
		assert.Len(t, heldOut.photos, want)
		assert.ElementsMatch(t, j.Photos, slices.Concat(calibration.photos, heldOut.photos))
		assert.GreaterOrEqual(t, calibration.len(), fewestPictures)
		assert.True(t, heldOut.generated == 0 || heldOut.firstSeed >= calibration.generated)
	}
}

func TestFloat16HalvesTheWeights(t *testing.T) {
	for _, weights := range []string{"timm", "vgg.pth"} {
		wide, wideFile, _ := convert(t, smallNetwork(t, weights), FP32)
		half, halfFile, _ := convert(t, smallNetwork(t, weights), FP16)
		assert.Less(t, len(halfFile), len(wideFile)*3/4)
		assert.Less(t, worstError(t, answers(t, half), answers(t, wide)), 0.01)
		assert.Less(t, againstGPU(t, halfFile), 0.01)
	}
}

func TestADeadChannelKeepsItsBias(t *testing.T) {
	g := smallNetwork(t, "timm")
	op := layer(g, "layer4.0.conv2")
	filters, bias := floats(op.Inputs[1]), floats(op.Inputs[2])
	clear(filters[:len(filters)/len(bias)])
	bias[0] = 30
	_, _, report := convert(t, g, Int8)
	assert.Less(t, report.Deviation, 0.05)
}

func TestACollapseIsRefusedWithTheLayerToBlame(t *testing.T) {
	// All that the next layer needs is a ripple on a huge offset, which eight bits cannot hold.
	g := smallNetwork(t, "vgg.pth")
	const offset = 1000
	first, second := layer(g, "classifier.0"), layer(g, "classifier.3")
	for i := range floats(first.Inputs[2]) {
		floats(first.Inputs[2])[i] += offset
	}
	for i, weight := range floats(second.Inputs[1]) {
		floats(second.Inputs[2])[i/first.Output.Len()] -= offset * weight
	}
	_, _, err := newJob(t, Int8).Run(t.Context(), g)
	assert.ErrorContains(t, err, "does not answer as the float graph does")
	assert.ErrorContains(t, err, "in layer classifier.3")

	g = smallNetwork(t, "timm")
	floats(layer(g, "layer2.0.conv1").Inputs[1])[4*8] = 1e6
	_, _, err = newJob(t, FP16).Run(t.Context(), g)
	assert.ErrorContains(t, err, "layer layer2.0.conv1")
}
