package infer

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/models"
)

func TestUnknownHasTheConfidenceOfTheBestClass(t *testing.T) {
	m := &Model{Graph: &models.Graph{Card: models.Card{Labels: []string{"open", "shut"}, HasUnknown: true}}}
	ranking, err := m.rank([][]float32{{0, float32(math.Log(2)), float32(math.Log(7))}})
	require.NoError(t, err)
	assert.Equal(t, api.Unknown, ranking.Label)
	assert.InDelta(t, 0.2, ranking.Confidence, 1e-6)
	assert.Equal(t, api.Unknown, ranking.Top[0].Label)
	assert.InDelta(t, 0.7, ranking.Top[0].Confidence, 1e-6)
}
