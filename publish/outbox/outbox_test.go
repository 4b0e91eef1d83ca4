package outbox

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"edged/internal/api"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var gate, quiet = api.ZoneID{Camera: "main", Zone: "gate"}, api.ZoneID{Camera: "main", Zone: "quiet"}

const limit = 1 << 20

func open(dir string) *Outbox { return Open(dir, limit, slog.New(slog.DiscardHandler)) }

// add stores events as Run would. Their times run backwards, as after a jump of the clock.
func add(o *Outbox, count int) {
	for i := range count {
		o.Add(api.Event{ZoneID: gate, Label: fmt.Sprint("label ", o.last+uint64(i)+1), Time: time.Unix(int64(1e9-i), 0)})
	}
	o.flush(context.Background(), true)
}

// kill lets go of the folder without another write.
func kill(o *Outbox) { (<-o.writer.idle).lock.Close() }

func all(t require.TestingT, o *Outbox) []api.Event {
	events, err := o.After(0, 1e6)
	require.NoError(t, err)
	return events
}

func problems(o *Outbox) string {
	_, found := o.Health()
	return strings.Join(found, "\n")
}

func health(o *Outbox) api.OutboxHealth {
	h, _ := o.Health()
	return h
}

func segments(t require.TestingT, dir string) []string {
	paths, err := filepath.Glob(dir + "/*" + segmentExtension)
	require.NoError(t, err)
	return paths
}

func TestEventsOutliveAKillAndSentOnesStayReadable(t *testing.T) {
	dir := t.TempDir() + "/new/outbox"
	o := open(dir)
	add(o, 5)
	before := all(t, o)
	o.Sent(1)
	o.Sent(2)
	add(o, 0)
	kill(o)

	o = open(dir)
	add(o, 1)
	assert.Empty(t, problems(o))
	assert.Equal(t, before, all(t, o)[:5])
	next, err := o.Next(t.Context(), 10)
	require.NoError(t, err)
	require.Len(t, next, 4)
	for i, event := range next {
		assert.EqualValues(t, i+3, event.Seq)
		assert.Equal(t, before[0].Epoch, event.Epoch)
	}
	assert.EqualValues(t, 4, health(o).Backlog)
}

func TestTheBoundDropsTheOldestAndCountsThem(t *testing.T) {
	dir := t.TempDir()
	o := open(dir)
	o.Add(api.Event{ZoneID: quiet, Label: "shut"})
	for range 20 {
		add(o, 500)
		var used int64
		require.NoError(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
			if !info.IsDir() {
				used += info.Size()
			}
			return err
		}))
		require.LessOrEqual(t, used, int64(limit))
	}
	kill(o)
	o = open(dir)
	kept, h := all(t, o), health(o)
	assert.Greater(t, h.Bytes, int64(limit-2*segmentBytes))
	assert.EqualValues(t, 10_001, kept[len(kept)-1].Seq)
	assert.EqualValues(t, len(kept), h.Backlog)
	assert.EqualValues(t, 10_001-len(kept), h.Dropped)
	assert.Contains(t, problems(o), "drop")
	assert.Equal(t, "shut", o.Latest(quiet).Label, "a quiet zone's last event outlives its segment")

	for _, event := range kept {
		o.Sent(event.Seq)
	}
	add(o, 0)
	kill(o)
	o = open(dir)
	assert.Equal(t, h.Dropped, health(o).Dropped)
	assert.Empty(t, problems(o))
}

// A power cut leaves any part of the last write, with or without the head that follows it.
func TestAPowerCutLosesNothingThatWasStored(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		dir := t.TempDir()
		o := open(dir)
		add(o, rapid.SampledFrom([]int{1, 2, 40, 40, 40, 1070}).Draw(r, "stored"))
		stored, paths := all(r, o), segments(r, dir)
		head, _ := os.ReadFile(dir + "/head")
		whole, _ := os.ReadFile(paths[len(paths)-1])
		add(o, rapid.IntRange(1, 60).Draw(r, "under way"))
		kill(o)

		last := segments(r, dir)[len(segments(r, dir))-1]
		data, _ := os.ReadFile(last)
		from := map[bool]int{true: len(whole)}[last == paths[len(paths)-1]]
		data = data[:rapid.IntRange(from, len(data)).Draw(r, "length")]
		hole := rapid.IntRange(from, len(data)).Draw(r, "hole")
		clear(data[hole:min(len(data), hole+rapid.SampledFrom([]int{0, 512, 4096}).Draw(r, "hole's size"))])
		require.NoError(r, os.WriteFile(last, data, 0o600))
		require.NoError(r, os.WriteFile(dir+"/head", head, 0o600))

		o = open(dir)
		defer kill(o)
		add(o, 1)
		require.Empty(r, problems(o))
		events := all(r, o)
		require.Equal(r, stored, events[:len(stored)])
		for i, event := range events {
			require.EqualValues(r, i+1, event.Seq)
			require.Equal(r, stored[0].Epoch, event.Epoch)
		}
	})
}

func TestDamageIsSetAsideAndWhatIsIntactIsKept(t *testing.T) {
	const count = 3000
	halve := func(data []byte) []byte { return data[:len(data)/2] }
	atLineEnd := func(data []byte) []byte { return data[:bytes.LastIndexByte(halve(data), '\n')+1] }
	zeroPage := func(data []byte) []byte { clear(data[4096:8192]); return data }
	for name, c := range map[string]struct {
		file    int // among the segments, and then the head
		damage  func([]byte) []byte
		atLeast int
	}{
		"the last is cut off":          {2, halve, 2500},
		"the last is cut at a line":    {2, atLineEnd, 2500},
		"the last is empty":            {2, func([]byte) []byte { return []byte{} }, 2100},
		"the last is gone":             {2, func([]byte) []byte { return nil }, 2100},
		"the last has a zeroed page":   {2, zeroPage, 2970},
		"an old one has a zeroed page": {0, zeroPage, 2970},
		"an old one is cut at a line":  {0, atLineEnd, 2300},
		"an old one is gone":           {1, func([]byte) []byte { return nil }, 1700},
		"a label has a flipped bit":    {1, func(data []byte) []byte { return bytes.Replace(data, []byte("label 2000"), []byte("label 2001"), 1) }, 2999},
		"the head is zeroed":           {3, func(data []byte) []byte { clear(data); return data }, count},
		"the head is gone":             {3, func([]byte) []byte { return nil }, count},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			o := open(dir)
			o.Sent(1)
			add(o, count)
			epoch := o.epoch
			kill(o)
			path := append(segments(t, dir), dir+"/head")[c.file]
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.Remove(path))
			if data = c.damage(data); data != nil {
				require.NoError(t, os.WriteFile(path, data, 0o600))
			}

			o = open(dir)
			assert.Contains(t, problems(o), "damaged")
			if copied := filepath.Join(dir, damagedFolder, filepath.Base(path)); !strings.Contains(problems(o), "missing") {
				assert.Contains(t, problems(o), copied)
				assert.FileExists(t, copied)
			}
			assert.EqualValues(t, 1, o.sent)
			add(o, 1)
			events := all(t, o)
			assert.Greater(t, len(events), c.atLeast)
			for _, event := range events {
				require.Equal(t, fmt.Sprint("label ", event.Seq), event.Label)
			}
			assert.EqualValues(t, count+1, events[len(events)-1].Seq)
			assert.NotEqual(t, epoch, events[len(events)-1].Epoch)
			kill(o)

			o = open(dir)
			assert.NotContains(t, problems(o), "damaged", "it is reported once")
			assert.Equal(t, events, all(t, o))
		})
	}
}

func TestWithoutADiskEventsWaitInBoundedMemory(t *testing.T) {
	blocker := filepath.Join(t.TempDir(), "state")
	require.NoError(t, os.WriteFile(blocker, nil, 0o600))
	o := Open(blocker+"/outbox", 8<<20, slog.New(slog.DiscardHandler))
	add(o, maxUnsaved+7)
	assert.Contains(t, problems(o), "only in memory")
	assert.Equal(t, api.OutboxHealth{Epoch: o.epoch, Seq: maxUnsaved + 7, Backlog: maxUnsaved, Dropped: 7}, health(o))
	inMemory := all(t, o)

	require.NoError(t, os.Remove(blocker))
	add(o, 0)
	assert.True(t, health(o).OnDisk)
	kill(o)
	o = open(blocker + "/outbox")
	assert.Equal(t, inMemory, all(t, o))
	assert.NotContains(t, problems(o), "damaged")
}

func TestADiskThatHangsDelaysEventsOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := open(t.TempDir())
		add(o, 1)
		o.Sent(1)
		release := make(chan struct{})
		start := time.Now()
		_, err := o.writer.use(t.Context(), func(*disk) error { <-release; return nil })
		require.ErrorIs(t, err, errSlow)
		assert.Equal(t, diskTimeout, time.Since(start))

		ctx, stop := context.WithCancel(t.Context())
		go o.Run(ctx)
		o.Add(api.Event{ZoneID: gate})
		next, err := o.Next(ctx, 1)
		require.NoError(t, err)
		assert.NotEqual(t, all(t, o)[0].Epoch, next[0].Epoch, "a restart could give out its seq again")
		assert.Contains(t, problems(o), "does not answer")

		close(release)
		time.Sleep(checkEvery + time.Second)
		assert.Empty(t, problems(o))
		stop()
		time.Sleep(time.Second)
		assert.Equal(t, next, all(t, open(o.dir))[1:])
	})
}

func TestAFolderThatIsInUseOrTooNewIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	first := open(dir)
	add(first, 1)
	second := open(dir)
	add(second, 2)
	assert.Contains(t, problems(second), "another edged")
	assert.Len(t, all(t, second), 2)
	assert.Len(t, all(t, first), 1)
	kill(first)

	newer := newLine(1, 0, head{Version: formatVersion + 1}).appendTo(nil)
	require.NoError(t, os.WriteFile(dir+"/head", newer, 0o600))
	o := open(dir)
	add(o, 1)
	assert.Contains(t, problems(o), "upgrade edged")
	left, _ := os.ReadFile(dir + "/head")
	assert.Equal(t, newer, left)
}

func TestFormat1OpensWhole(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	o := open(dir)
	assert.Empty(t, problems(o))
	events := all(t, o)
	require.Len(t, events, 3)
	assert.Equal(t, api.Event{
		ID: "isfbnl24qan2a3zwql7rgn4zhf", Epoch: "6dvdoawpgk", Seq: 3, ZoneID: api.ZoneID{Camera: "main", Zone: "left"}, Label: "tabby",
		Previous: "beagle", Confidence: 0.53056467, Time: time.Date(2027, 1, 2, 12, 43, 36, 953143009, time.UTC), Model: "resnet18",
	}, events[2])
	assert.Equal(t, events[2], o.Latest(events[2].ZoneID))
	assert.Equal(t, api.OutboxHealth{Epoch: "6dvdoawpgk", Seq: 3, Bytes: 851, OnDisk: true}, health(o))
}

func FuzzOpen(f *testing.F) {
	for _, name := range []string{"head", "0000000000000001.events"} {
		data, err := os.ReadFile("testdata/format1/" + name)
		require.NoError(f, err)
		f.Add(data, data)
	}
	f.Fuzz(func(t *testing.T, head, segment []byte) {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(dir+"/head", head, 0o600))
		require.NoError(t, os.WriteFile(dir+"/0000000000000001.events", segment, 0o600))
		o := open(dir)
		defer kill(o)
		add(o, 1)
		events := all(t, o)
		assert.Equal(t, o.last, events[len(events)-1].Seq)
	})
}
