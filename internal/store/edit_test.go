package store

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"edged/internal/api"
	"edged/internal/testkit"
)

var handWritten = []string{
	`# c1

# c2
zones: # c3
  # c4
  - name: a  # c5
    camera: main
    # c6
    box: [0.1, 0.1, 0.5, 0.5]  # c7
    model: old.tflite # c8
    # c9

  # - name: c10
  - name: b
    box: # c11
      - 0  # c12
      - 0
      # c13
      - 1
      - 1
    title: B # c14
    camera: main
# c15
`,
	"# c1\r\nzones:\r\n- {name: a, camera: main, box: [0, 0, 1, 1]}  # c2\r\n# c3\r\n- {name: b, camera: main, box: [0, 0, 1, 1]}\r\n",
	"zones:\n- &d\n  name: a # c1\n  camera: main\n  model: m\n  box: &b [0, 0, 1, 1] # c2\n- {<<: *d, name: b} # c3\n- name: c\n  camera: main\n  box: *b # c4\n",
	"# c1\nzones: [] # c2\n# c3\n",
	"zones: # c1\n#  - name: c2\n",
	"# c1\n---\n# c2\n",
	"# c1",
}

func TestEditsKeepEveryComment(t *testing.T) {
	comments := func(content string) []string {
		return slices.Sorted(slices.Values(regexp.MustCompile(`\bc\d+`).FindAllString(content, -1)))
	}
	dir := Dir(t.TempDir())
	rapid.Check(t, func(t *rapid.T) {
		content := rapid.SampledFrom(handWritten).Draw(t, "file")
		require.NoError(t, os.WriteFile(dir.ZonesFile(), []byte(content), 0o600))
		for range rapid.IntRange(1, 6).Draw(t, "edits") {
			draft, err := dir.Draft(cameras)
			require.NoError(t, err)
			id, want := rapid.SampledFrom(draft.zones).Draw(t, "zone").ZoneID, func(Zone) bool { return true }
			name := rapid.SampledFrom([]string{"a", "no", "007", "null"}).Draw(t, "name")
			text := rapid.SampledFrom([]string{"", "true", "x: [#", "Tür"}).Draw(t, "text")
			change := api.ZoneChange{Name: &name, Title: &text, Box: &api.Box{0.25, 0, 0.5, 1}}
			changed := func(z Zone) bool { return z.Zone == name && z.Title == text && z.Area.Left == 0.25 }
			others := slices.DeleteFunc(slices.Clone(draft.zones), func(z Zone) bool { return z.ZoneID == id || z.Line == 0 })
			switch rapid.IntRange(0, 3).Draw(t, "edit") {
			case 0:
				err, want = draft.Add(id.Camera, change), changed
			case 1:
				err, want = draft.Change(id, change), changed
			case 2:
				err, want = draft.SetModel(id, text), func(z Zone) bool { return z.ZoneID == id && z.Model == text }
			case 3:
				err = draft.Remove(id)
			}
			if err != nil {
				require.ErrorIs(t, err, api.ErrConflict)
				continue
			}
			zones, save, err := draft.Finish()
			require.NoError(t, err)
			require.True(t, slices.ContainsFunc(zones, want))
			for _, other := range others {
				require.True(t, slices.ContainsFunc(zones, func(z Zone) bool { z.Line = other.Line; return z == other }), "%s has changed", other.ZoneID)
			}
			require.NoError(t, save())
			saved, _ := os.ReadFile(dir.ZonesFile())
			require.Equal(t, comments(content), comments(string(saved)), "%s", saved)
		}
	})
}

func TestAnEditLeavesTheRestAsItIs(t *testing.T) {
	linked, dir := testkit.Write(t, "mine.yaml", []byte(format1)), Dir(t.TempDir())
	require.NoError(t, os.Symlink(linked, dir.ZonesFile()))
	draft, err := dir.Draft(cameras)
	require.NoError(t, err)
	require.NoError(t, draft.SetModel(api.ZoneID{Camera: "main", Zone: "gate"}, "new.tflite"))
	_, save, err := draft.Finish()
	require.NoError(t, err)
	require.NoError(t, save())
	assert.Equal(t, strings.NewReplacer("gate.tflite", "new.tflite", "]  #", "] #").Replace(format1), string(testkit.Read(t, linked)))
}

type brokenOff struct{}

func (brokenOff) Read(p []byte) (int, error) { return copy(p, "half"), os.ErrClosed }

func TestAWriteThatBreaksOffLeavesTheOldFile(t *testing.T) {
	path := testkit.Write(t, "zones.yaml", []byte("old"))
	require.Error(t, WriteFrom(path, brokenOff{}))
	assert.Equal(t, "old", string(testkit.Read(t, path)))
}

// The files of format 1, with what a power cut in mid-write leaves beside them.
func TestStoredExamplesAndHistoryOpenWhole(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"examples/.format": "1\n", "examples/main/gate/open/1.jpg": "whole", "examples/main/gate/open/.2.jpg4711": "half",
		"models/stored-eeeeeeeeee/e.tflite":  "",
		"models/history.json":                `{"version":1,"latest":{"main/gone":"models/stored-eeeeeeeeee/e.tflite"},"zones":{"main/gate":["","models/stored-aaaaaaaaaa/a.tflite"]}}`,
		"zones.yaml":                         "# model: models/stored-bbbbbbbbbb/b.tflite",
		"models/stored-aaaaaaaaaa/a.tflite":  "",
		"models/stored-bbbbbbbbbb/b.tflite":  "",
		"models/stored-cccccccccc/.c.tflite": "half",
		"models/mine/d.tflite":               "",
	} {
		testkit.WriteIn(t, dir, name, []byte(content))
	}
	classes, err := Dir(dir).Examples(api.ZoneID{Camera: "main", Zone: "gate"}).Classes()
	require.NoError(t, err)
	assert.Equal(t, []api.Class{{Name: "open", Examples: []string{"1.jpg"}}}, classes)
	history, err := Dir(dir).ReadHistory()
	require.NoError(t, err)
	assert.Len(t, history.Zones["main/gate"], 2)

	Dir(dir).PruneModels()
	for folder, kept := range map[string]bool{"stored-aaaaaaaaaa": true, "stored-bbbbbbbbbb": true, "stored-cccccccccc": false, "stored-eeeeeeeeee": true, "mine": true} {
		assert.Equal(t, kept, exists(dir+"/models/"+folder), folder)
	}
}
