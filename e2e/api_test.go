package e2e

import (
	"image/jpeg"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
	"edged/internal/testkit/colours"
)

const zonesAPI = "/api/cameras/main/zones"

func TestSwappingAModelInAndBack(t *testing.T) {
	t.Parallel()
	d := newDevice(t, "EDGED_HOLD=1h", "EDGED_FPS=0.001") // A new model's first label waits for neither.
	subscriber := d.withBroker()
	d.run()
	subscriber.Await(zone+"label", "red")
	use := func(name string, model []byte) *testkit.Process {
		return d.edged("model", "use", testkit.Write(t, name, model), "--zone", "main/all")
	}
	for _, name := range []string{"rot", "rouge"} {
		p := use(name+".tflite", colours.Model(t, name, "b", "c"))
		assert.Zero(t, p.Wait())
		assert.Equal(t, "main/all now uses "+name+"\n", p.Stdout.String())
		subscriber.Await(zone+"label", name)
	}
	assertFails(t, use("cut.tflite", colours.Model(t)[:200]), 1, "cut.tflite")
	assertFails(t, use("shifted.tflite", colours.Model(t, "a", "b")), 1, "shifted.*2 labels")
	assertFails(t, d.edged("model", "use", testkit.Built(t).Model(), "--zone", "main/gate"), 1, `no zone "gate"`)
	assertFails(t, d.edged("model", "undo", "--zone", "all"), 2, "CAMERA/ZONE")
	stored, err := filepath.Glob(d.state + "/models/*/*")
	require.NoError(t, err)
	assert.Len(t, stored, 2, "a refused model leaves nothing")
	assert.Empty(t, d.problems())

	d.Stop(syscall.SIGTERM)
	subscriber.Await(zone+"label", "unavailable")
	d.run()
	subscriber.Await(zone+"label", "rouge")
	for _, label := range []string{"rot", "red"} {
		assert.Zero(t, d.edged("model", "undo", "--zone", "main/all").Wait())
		subscriber.Await(zone+"label", label)
	}
	assertFails(t, d.edged("model", "undo", "--zone", "main/all"), 1, "no earlier model")
}

func TestTheAPIRefusesClearlyAndKeepsNamesOutOfPaths(t *testing.T) {
	t.Parallel()
	d := newDevice(t, "EDGED_FPS=0")
	d.write("zones.yaml", halves)
	d.write("secret.jpg", "not an example")
	d.show(colours.Red, colours.Blue)
	d.run()
	testkit.Until(t, "the camera", func() bool { return d.health().Cameras[0].Status == "online" })
	for _, c := range []struct {
		method, path, body string
		status             int
		want               string
	}{
		{"POST", "/left/teach", "", 400, "no classes yet"},
		{"POST", "/left/classes", `{"name":"open"}`, 200, ""},
		{"POST", "/left/classes/open/examples", "", 200, ".jpg"},
		{"POST", "/left/teach", "", 400, `the zone has only the class \"open\"`},
		{"POST", "/left/classes", `{"name":"Open"}`, 409, "already"},
		{"POST", "/left/classes", `{"name":"Unknown"}`, 400, "reserved"},
		{"POST", "/left/classes", `{"name":"../../x"}`, 400, "slash"},
		{"PATCH", "/left/classes/open", `{"name":".."}`, 400, "hidden"},
		{"DELETE", "/left/classes/%2E%2E", "", 400, "hidden"},
		{"GET", "/left/classes/open/examples/..%2F..%2F..%2F..%2Fsecret.jpg", "", 404, "no example"},
		{"DELETE", "/..%2Fmain%2Fleft/classes/open", "", 404, "no zone"},
		{"POST", "/left/classes/shut/examples", "", 404, "no class"},
		{"POST", "/left/classes/open/examples?picture=gone", "", 404, "no longer"},
		{"POST", "/left/classes", `{"name":"` + strings.Repeat("x", 20_000) + `"}`, 413, "over the limit"},
		{"POST", "", `{"name":"a/#","box":[0,0,1,1]}`, 400, "not a name"},
		{"POST", "", `{"name":"left","box":[0,0,1,1]}`, 409, "already"},
		{"POST", "", `{"name":"big","box":[0.5,0,1,1]}`, 400, "beyond the picture"},
		{"PATCH", "/left", `{"label":"x"}`, 400, "label"},
		{"PATCH", "/left", `{"name":"../right"}`, 400, "not a name"},
		{"PUT", "/left/model?name=../../x", "junk", 400, "not a .tflite model"},
		{"PATCH", "/left", `{"active":"open"}`, 400, "labels are"},
		{"PATCH", "/left", `{"name":"gate","active":"red","title":"a: #b\" }"}`, 200, ""},
	} {
		status, answer := d.request(c.method, zonesAPI+c.path, c.body)
		assert.Equal(t, c.status, status, c.path)
		assert.Contains(t, answer, c.want)
	}
	status, _ := d.request(http.MethodDelete, zonesAPI+"/gate", "", "Origin", "http://elsewhere.example")
	assert.Equal(t, http.StatusForbidden, status)

	gate := d.health().Cameras[0].Zones[0]
	assert.Equal(t, `a: #b" }`, gate.Title)
	assert.Zero(t, gate.Classifications, "pictures for the page are no looks")
	examples := parse[api.Lesson](t, d.get(zonesAPI+"/gate")).Classes[0].Examples
	require.Len(t, examples, 1, "examples follow their zone")
	for path, size := range map[string]string{zonesAPI + "/gate/classes/open/examples/" + examples[0]: "(64,48)", "/api/cameras/main/picture": "(128,48)"} {
		picture, err := jpeg.Decode(strings.NewReader(d.get(path)))
		require.NoError(t, err)
		assert.Equal(t, size, picture.Bounds().Size().String())
	}
}

func TestTheFirstZoneLeavesTheWholePicturesExamplesInReach(t *testing.T) {
	t.Parallel()
	d := newDevice(t).run()
	d.request("POST", zonesAPI+"/all/classes", `{"name":"open"}`)
	d.request("POST", zonesAPI, `{"name":"gate","box":[0,0,0.5,0.5]}`)
	assert.Len(t, d.health().Cameras[0].Zones, 2)
	assert.Contains(t, d.get(zonesAPI+"/all"), `"open"`)
}
