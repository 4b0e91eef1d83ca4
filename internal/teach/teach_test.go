package teach

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"edged/camera"
	"edged/infer/litert"
	"edged/internal/api"
	"edged/internal/testkit"
	"edged/models"
)

func TestFoldsKeepGroupsTogetherAndLeaveEveryClassToLearnFrom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const mostGroups = 8
		l := &lesson{classes: make([]api.TaughtClass, rapid.IntRange(2, 4).Draw(t, "classes"))}
		for class := range l.classes {
			for _, group := range rapid.SliceOfN(rapid.IntRange(0, mostGroups-1), api.MinExamples, 20).Draw(t, "groups") {
				l.examples = append(l.examples, example{class: class, group: class*mostGroups + group})
			}
		}
		l.count()
		folds, parted := l.foldsByGroup(), make([]bool, len(l.classes))
		for i, a := range l.examples {
			for j, b := range l.examples {
				apart := folds[i] != folds[j]
				require.False(t, apart && a.group == b.group && l.classes[a.class].Distinct > 1)
				parted[a.class] = parted[a.class] || apart && a.class == b.class
			}
		}
		require.NotContains(t, parted, false)
	})
}

func TestAChainOfNearDuplicatesIsOneGroup(t *testing.T) {
	examples, thumbnails := []example{{}, {}, {}, {}, {class: 1}}, []vector{}
	for _, level := range []byte{100, 124, 112, 200, 100} {
		thumbnails = append(thumbnails, evenlyLit([]byte{100, level}))
	}
	groupDuplicates(examples, thumbnails)
	assert.Equal(t, []example{{group: 2}, {group: 2}, {group: 2}, {group: 3}, {class: 1, group: 4}}, examples)
}

func TestTheBorderLiesMidwayBetweenUnevenClasses(t *testing.T) {
	h, err := fitHead([][]vector{{{0}, {2}}, slices.Repeat([]vector{{4}, {6}}, 50)})
	require.NoError(t, err)
	assert.InDeltaSlice(t, vector{0.5, 0.5}, softmax(1, h.logits(vector{3})), 1e-9)
	assert.Greater(t, softmax(1, h.logits(vector{2}))[0], 0.6)
}

func TestABlankIsUnknownUnlessItWasTaught(t *testing.T) {
	wall, dark, stranger := vector{1, 0, 0}, vector{0.96, 0.28, 0}, vector{0, 0, 1}
	odds := func(examples ...vector) float64 {
		f := &features{strangers: []sight{{stranger}}, blanks: []sight{{vector{0.8, 0.6, 0}}}}
		for _, e := range slices.Repeat(examples, 2) {
			f.views = append(f.views, []sight{{e}})
		}
		return fitGate(f).odds(vector{0.8, 0.6, 0}, all)
	}
	assert.Positive(t, odds(wall), "although it is within reach")
	assert.Negative(t, odds(wall, dark))
}

func TestTheCheckRefusesAFileThatAnswersOtherwise(t *testing.T) {
	built := testkit.Built(t)
	base, err := models.Decode(testkit.Read(t, built.Model()))
	require.NoError(t, err)
	j := Job{Threads: 2, Base: base, Worker: camera.Worker(built.Worker()), Progress: func(string, int) func() { return func() {} }}
	j.Library, err = litert.Load(built.Runtime())
	require.NoError(t, err)
	l := &lesson{classes: []api.TaughtClass{{Name: "shuttle"}, {Name: "face"}}}
	for class, name := range []string{"space_shuttle.jpg", "face.jpg"} {
		l.examples = append(l.examples, slices.Repeat([]example{{path: testkit.Sample(t, name), class: class, group: class}}, 3)...)
	}
	l.count()
	chosen, err := j.choose(t.Context(), l)
	require.NoError(t, err)
	m, err := fitModel(l, chosen)
	require.NoError(t, err)
	data, err := m.graph(l.classes).Encode()
	require.NoError(t, err)
	require.NoError(t, j.check(data, m))

	m.head.biases[0]++
	assert.ErrorContains(t, j.check(data, m), "does not answer as it was fitted to")
}
