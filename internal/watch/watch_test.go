package watch

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"edged/internal/api"
)

var (
	rules = Rules{Threshold: 0.5, Hold: 2 * time.Second, HoldUnknown: 5 * time.Second}
	epoch = time.Unix(1000, 0)
)

func second(n int) time.Time { return epoch.Add(time.Duration(n) * time.Second) }

func TestSteadyLabel(t *testing.T) {
	// One letter a second. A is sure of a, a is just under the threshold, and . is far under it. ? is unknown.
	for _, c := range []struct{ name, seen, steady string }{
		{"the first label does not wait", "AA", "aa"},
		{"nor does first doubt", "aAAA", "???a"},
		{"a new label waits out its hold", "ABBBB", "aaabb"},
		{"a flicker is ignored", "ABBABBA", "aaaaaaa"},
		{"a steady label survives a dip", "Aaaaaaaa", "aaaaaaaa"},
		{"doubt waits longer", "A.......", "aaaaaa??"},
		{"rivals that take turns end in doubt", "ABCBCBCBCC", "aaaaaa????"},
	} {
		zone, steady := New(rules, epoch), ""
		for i, letter := range c.seen {
			ranking := api.Ranking{Label: strings.ToLower(string(letter)), Confidence: 0.9}
			if letter == '.' {
				ranking = api.Ranking{Label: "a", Confidence: 0.1}
			} else if letter >= 'a' {
				ranking.Confidence = 0.45
			}
			before := zone.State()
			changed := zone.Observe(ranking, second(i))
			assert.Equal(t, before != zone.State(), changed, c.name)
			steady += strings.Replace(zone.State().Label, api.Unknown, "?", 1)
		}
		assert.Equal(t, c.steady, steady, c.name)
	}
}

func TestLooksAndTimes(t *testing.T) {
	open, shut := api.Ranking{Label: "open", Confidence: 0.9}, api.Ranking{Label: "shut", Confidence: 0.8}
	zone := New(rules, epoch)
	assert.True(t, zone.NeedsLook(epoch), "without a label")
	zone.Observe(open, epoch)
	assert.False(t, zone.NeedsLook(second(29)), "settled")
	assert.True(t, zone.NeedsLook(second(30)), "twice a minute regardless")
	zone.Observe(shut, second(31))
	assert.True(t, zone.NeedsLook(second(31)), "during a hold")
	zone.Observe(shut, second(33))
	assert.Equal(t, api.State{Label: "shut", Confidence: 0.8, Since: second(31)}, zone.State())

	assert.True(t, zone.Withdraw(second(34)))
	assert.False(t, zone.Withdraw(second(35)))
	assert.Equal(t, api.State{Label: api.Unavailable, Since: second(34)}, zone.State())
	assert.True(t, zone.Observe(open, second(36)), "the first label after an outage does not wait")
}
