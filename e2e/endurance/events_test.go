package endurance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
)

const squareCount = 25

// board is a photo of squares, each a zone. What was painted is the count that the daemon's events must match.
type board struct {
	t       *testing.T
	path    string
	squares []int
	painted map[string][]string
	showing map[string]string
	// stored has each zone's last event in the outbox, up to seq.
	stored map[string]string
	seq    uint64
}

func newBoard(t *testing.T) *board {
	t.Helper()
	return &board{
		t: t, path: filepath.Join(t.TempDir(), "board.png"), squares: make([]int, squareCount),
		painted: map[string][]string{}, showing: map[string]string{}, stored: map[string]string{},
	}
}

func squareName(i int) string { return fmt.Sprintf("square-%02d", i) }

func (b *board) zones() (zones []string) {
	for i := range b.squares {
		zones = append(zones, zone("main", squareName(i), box{(float64(i) + 0.25) / squareCount, 0, 0.5 / squareCount, 1}))
	}
	return zones
}

// repaint gives each square another colour.
func (b *board) repaint(chance *rand.Rand) {
	for i := range b.squares {
		b.squares[i] = (b.squares[i] + 1 + chance.IntN(2)) % len(colourNames)
		name, colour := squareName(i), colourNames[b.squares[i]]
		b.painted[name], b.showing[name] = append(b.painted[name], colour), colour
	}
	paint(b.t, b.path, b.squares...)
}

// awaitStored keeps the picture up until the daemon has taken it in. That needs no broker.
func (b *board) awaitStored(d *device) {
	testkit.Until(b.t, "the changes in the outbox", func() bool {
		var events []api.Event
		d.get(fmt.Sprintf("/api/events?after=%d", b.seq), &events)
		for _, event := range events {
			b.stored[event.Zone], b.seq = event.Label, event.Seq
		}
		return maps.Equal(b.stored, b.showing)
	})
}

// someRounds picks count of the rounds, but never the first.
func someRounds(chance *rand.Rand, count, rounds int) map[int]bool {
	picked := map[int]bool{}
	for _, round := range chance.Perm(rounds - 1)[:count] {
		picked[round+1] = true
	}
	return picked
}

func TestNoEventIsLostToBrokerRestartsOrKills(t *testing.T) {
	t.Parallel()
	rounds, faults := form(500, 10_000)/squareCount, form(4, 50)
	chance, broker, board := seeded(t), startBroker(t), newBoard(t)
	restarts, kills := someRounds(chance, faults, rounds), someRounds(chance, faults, rounds)
	recorder := broker.record("line")
	daemon := newDevice(t, "line", broker, "EDGED_SOURCE="+board.path, "EDGED_MODEL="+colourModel(t), "EDGED_FPS=max", "EDGED_HOLD=0s")
	daemon.setZones(board.zones()...)

	began, brokerBack, killsInOutages := time.Now(), 0, 0
	for round := range rounds {
		if round == brokerBack || restarts[round] {
			broker.start()
		}
		if restarts[round] || kills[round] && broker.process != nil {
			// The fault is to meet events on their way: a replay, or else fresh ones.
			if daemon.awaitConnection(); chance.IntN(2) == 0 {
				daemon.awaitEmptyOutbox()
			}
		}
		if board.repaint(chance); round == 0 {
			daemon.start()
		}
		// A frame comes every 40 ms, so faults fall before, among and after its events.
		time.Sleep(time.Duration(chance.IntN(60)) * time.Millisecond)
		if restarts[round] {
			broker.stop()
			brokerBack = round + 1 + chance.IntN(6)
		}
		if kills[round] {
			daemon.Stop(syscall.SIGKILL)
			daemon.start()
			if broker.process == nil {
				killsInOutages++
			}
		}
		board.awaitStored(daemon)
	}
	broker.start()
	daemon.awaitEmptyOutbox()
	testkit.Until(t, "the last event", func() bool {
		events := recorder.events()
		return len(events) > 0 && events[len(events)-1].Seq >= board.seq
	})

	events, reported, replayed := recorder.events(), map[string][]string{}, 0
	for _, event := range events {
		if reported[event.Zone] = append(reported[event.Zone], event.Label); event.Replayed {
			replayed++
		}
	}
	t.Logf("%d changes made, %d events received (%d replayed) and %d repeats, through %d broker restarts and %d kills (%d with the broker away), in %s",
		rounds*squareCount, len(events), replayed, recorder.repeats, len(restarts), len(kills), killsInOutages, time.Since(began).Round(time.Second))
	requireUnbroken(t, events)
	require.Equal(t, board.painted, reported)
	assert.Positive(t, replayed, "some events had to wait")

	daemon.awaitConnection()
	retained := broker.subscribe("edged/line/main/+/label", "-F", "%t %r %p")
	for name, colour := range board.showing {
		retained.Await("edged/line/main/"+name+"/label", "1 "+colour)
	}
}
