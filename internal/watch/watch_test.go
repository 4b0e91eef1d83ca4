package watch

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"

	"edged/internal/api"
)

var (
	rules = Rules{Threshold: 0.5, Hold: 2 * time.Second, HoldUnknown: 5 * time.Second}
	epoch = time.Unix(1000, 0)
)

func second(n int) time.Time { return epoch.Add(time.Duration(n) * time.Second) }

// rankingOf reads a letter: A is sure of a, a is just under the threshold, . is far under it, and ? is sure of unknown.
func rankingOf(letter rune) api.Ranking {
	switch {
	case letter == '.':
		return api.Ranking{Label: "a", Confidence: 0.1}
	case letter == '?':
		return api.Ranking{Label: api.Unknown, Confidence: 0.9}
	case letter >= 'a':
		return api.Ranking{Label: string(letter), Confidence: 0.45}
	}
	return api.Ranking{Label: strings.ToLower(string(letter)), Confidence: 0.9}
}

func TestSteadyLabel(t *testing.T) {
	// One letter a second; | is an outage. Among the steady labels, ? is unknown and - is unavailable.
	for _, c := range []struct{ name, seen, steady string }{
		{"the first label does not wait", "AA", "aa"},
		{"nor does first doubt", "aAAA", "???a"},
		{"a new label waits out its hold", "ABBBB", "aaabb"},
		{"a flicker is ignored", "ABBABBA", "aaaaaaa"},
		{"a steady label survives a dip", "Aaaaaaaa", "aaaaaaaa"},
		{"doubt waits longer", "A.......", "aaaaaa??"},
		{"rivals that take turns end in doubt", "ABCBCBCBCC", "aaaaaa????"},
		{"a model that is sure of not knowing waits as doubt does", "A???????", "aaaaaa??"},
		{"a weak label outlasts an outage", "Aa|a", "aa-a"},
		{"a passer-by after an outage is ignored", "A|BBA", "a---a"},
		{"a change during an outage waits out its hold", "A|BBB", "a---b"},
		{"rivals after an outage end in doubt", "a|BCBCBCB", "?------??"},
	} {
		zone, steady := New(rules, api.State{}, epoch), ""
		for i, letter := range c.seen {
			before := zone.State()
			if letter == '|' {
				zone.Withdraw(second(i))
				steady += "-"
				continue
			}
			changed := zone.Observe(rankingOf(letter), second(i))
			assert.Equal(t, before != zone.State(), changed, c.name)
			steady += strings.NewReplacer(api.Unknown, "?", api.Unavailable, "-").Replace(zone.State().Label)
		}
		assert.Equal(t, c.steady, steady, c.name)
	}
}

func TestLooksAndTimes(t *testing.T) {
	open, shut := api.Ranking{Label: "open", Confidence: 0.9}, api.Ranking{Label: "shut", Confidence: 0.8}
	zone := New(rules, api.State{}, epoch)
	assert.True(t, zone.NeedsLook(epoch), "without a label")
	zone.Observe(open, epoch)
	assert.False(t, zone.NeedsLook(second(29)), "settled")
	assert.True(t, zone.NeedsLook(second(30)), "twice a minute regardless")
	zone.Observe(shut, second(31))
	assert.True(t, zone.NeedsLook(second(31)), "during a hold")
	zone.Observe(shut, second(33))
	assert.Equal(t, api.State{Label: "shut", Confidence: 0.8, Since: second(31)}, zone.State())

	zone.Withdraw(second(34))
	zone.Withdraw(second(35))
	assert.Equal(t, api.State{Label: api.Unavailable, Since: second(34)}, zone.State())
	assert.True(t, zone.Observe(shut, second(36)), "the same label does not wait after an outage")
	assert.Equal(t, second(36), zone.State().Since)
}

// A restart is an outage that took no time, so no label may appear that would not have without it.
func TestAnOutageInventsNoLabel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone := New(rules, api.State{Label: "a"}, epoch)
		run := 0 // seconds for which a has not been confirmed
		for i, letter := range rapid.StringMatching(`[AaBC.|]{0,40}`).Draw(t, "seen") {
			if letter == 'A' || letter == 'a' || letter == '|' {
				run = 0
			} else if run++; run > int(rules.Hold/time.Second) {
				return
			}
			if letter == '|' {
				zone.Withdraw(second(i))
			} else {
				zone.Observe(rankingOf(letter), second(i))
			}
			assert.Contains(t, []string{"a", api.Unavailable}, zone.State().Label)
		}
	})
}
