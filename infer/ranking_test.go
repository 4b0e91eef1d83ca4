package infer

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"edged/internal/api"
	"edged/models"
)

func TestUnknownHasTheConfidenceOfTheBestClass(t *testing.T) {
	m := &Model{Graph: &models.Graph{Card: models.Card{Labels: []string{"open", "shut"}, HasUnknown: true}}}
	ranking := m.Rank(Scores{0.1, 0.2, 0.7})
	assert.Equal(t, api.Unknown, ranking.Label)
	assert.InDelta(t, 0.2, ranking.Confidence, 1e-6)
	assert.Equal(t, api.Unknown, ranking.Top[0].Label)
	assert.InDelta(t, 0.7, ranking.Top[0].Confidence, 1e-6)
}
