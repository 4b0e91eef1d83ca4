package store

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"edged/camera/wire"
	"edged/internal/api"
	"edged/internal/config"
	"edged/internal/testkit"
)

// format1 is as the first release reads it, and must stay readable.
const format1 = `zones:
  - name: gate
    camera: main
    box: [0.55, 0.10, 0.30, 0.80]  # left, top, width, height
    title: Front gate
    model: gate.tflite
    threshold: 0.8
    hold: 2s
    active: on
    device_class: garage_door
`

var cameras = []string{"main", "yard"}

func read(t *testing.T, content string) ([]Zone, error) {
	t.Helper()
	dir := t.TempDir()
	testkit.WriteIn(t, dir, "zones.yaml", []byte(content))
	zones, err := Dir(dir).ReadZones(cameras)
	for i := range zones {
		zones[i].Line = 0
	}
	return zones, err
}

func TestZonesAsPeopleSaveThem(t *testing.T) {
	want, err := read(t, format1)
	require.NoError(t, err)
	require.Len(t, want, 2)
	gate := want[0]
	assert.Equal(t, "main/gate Front gate on garage_door /state/gate.tflite",
		fmt.Sprint(gate.ZoneID, " ", gate.Title, " ", gate.Active, " ", gate.DeviceClass, " ", Dir("/state").ModelPath(gate)))
	assert.Equal(t, wire.Area{Left: 0.55, Top: 0.1, Width: 0.3, Height: 0.8}, gate.Area)
	assert.Equal(t, config.Fraction(0.8), gate.Threshold.Or(0))
	assert.Equal(t, config.Duration(2*time.Second), gate.Hold.Or(0))
	assert.Equal(t, Zone{ZoneID: api.ZoneID{Camera: "yard", Zone: "all"}, Area: wire.Whole}, want[1])

	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(format1)
	require.NoError(t, err)
	for _, content := range []string{
		utf16,
		"\ufeff" + strings.ReplaceAll(format1, "\n", "  \r\n\r\n"),
		"---\nversion: 1\n" + format1 + "---\n",
		strings.NewReplacer("0.8\n", "'0.8'\n", "0.55", `"0.55"`, "main", "MAIN", "active: on", `active: "on"`).Replace(format1),
		strings.Replace(format1, "hold: 2s", "<<: {hold: 2s}", 1),
	} {
		got, err := read(t, content)
		require.NoError(t, err, content)
		assert.Equal(t, want, got, content)
	}
	for _, content := range []string{"", "# none yet\n", "zones:\n", "zones: []"} {
		got, err := read(t, content)
		require.NoError(t, err)
		assert.Equal(t, []Zone{{ZoneID: api.ZoneID{Camera: "main", Zone: "all"}, Area: wire.Whole}, want[1]}, got)
	}
}

func TestBadZonesNameTheLineAndTheCause(t *testing.T) {
	many := bytes.NewBufferString("zones:\n")
	for i := range MaxZones + 1 {
		fmt.Fprintf(many, "- {name: z%d, camera: main, box: [0, 0, 1, 1]}\n", i)
	}
	for _, c := range []struct{ old, new, want string }{
		{"name: gate", "name: Front gate/+", "line 2: .* is not a name"},
		{"name: gate", "name:", "line 2: this zone has no name"},
		{"camera: main", "camera: mian", `line 2: the settings have no camera "mian", only main, yard`},
		{"camera: main", "", "line 2: zone gate must name its camera"},
		{"0.55, 0.10, 0.30, 0.80", "550, 100, 300, 800", `line 4: "550" is not from 0 to 1`},
		{"0.55, 0.10, 0.30, 0.80", "0.55, 0.10, 0.85, 0.90", "line 4: .* not a corner"},
		{"0.55, 0.10, 0.30, 0.80", "0,1, 0,1, 0,1, 0,1", "line 4: a box is"},
		{"0.30", "0", "line 4: the box is empty"},
		{"0.30", ".nan", "line 4: .* is not from 0 to 1"},
		{"box: [0.55, 0.10, 0.30, 0.80]", "", "line 2: zone gate has no box"},
		{"threshold: 0.8", "treshold: 0.8", "line 7: .* did you mean threshold"},
		{"threshold: 0.8", "threshold: 80%", "line 7: .* from 0 to 1"},
		{"hold: 2s", "hold: 2", "line 8: .* give its unit"},
		{"    hold", "\thold", "line 8: indent with spaces"},
		{"    hold", "   hold", "line 8: .* check the indentation"},
		{"zones:", "```yaml\nzones:", "line 1: "},
		{"Front gate", "Gate: front", "line 5: .* between quotes"},
		{"Front gate", `"\e[2J"`, "line 5: .* control character"},
		{"garage_door", "garage-door", "did you mean garage_door"},
		{"active: on", "", "needs active"},
		{"hold: 2s", "name: other", "line 8: .* begin with a dash"},
		{"garage_door\n", "garage_door\n" + format1[7:], "line 11: .* already, on line 2"},
		{"garage_door\n", "garage_door\n---\n" + format1, "line 11: a second document"},
		{"zones:\n", "", "line 1: expected zones:"},
		{"zones:", "version: 2\nzones:", "upgrade edged"},
		{format1, many.String(), "line 258: this zone is over the limit of 256"},
		{format1, strings.Repeat("#", maxZonesBytes+1), "over the limit"},
	} {
		_, err := read(t, strings.Replace(format1, c.old, c.new, 1))
		require.ErrorIs(t, err, api.ErrInvalid, c.want)
		assert.Regexp(t, c.want, err.Error())
	}

	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/zones.yml", []byte(format1), 0o600))
	_, err := Dir(dir).ReadZones(cameras)
	assert.ErrorContains(t, err, "rename")
}

func FuzzParseZones(f *testing.F) {
	f.Add(format1)
	f.Add("zones: [&a {name: a, box: [0, 0, 1, 1], camera: main}, {<<: *a, name: b}]")
	f.Fuzz(func(t *testing.T, content string) {
		zones, _ := Dir("").ParseZones(content, cameras)
		for _, zone := range zones {
			assert.True(t, api.IsName(zone.Zone) && zone.Area.Width > 0 && zone.Area.Left+zone.Area.Width <= 1.000001)
		}
	})
}
