package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/api"
	"edged/internal/testkit"
	"edged/internal/watch"
	"edged/models"
)

// album has the paths of each class's photos.
type album map[string][]string

// folder links the photos into a folder per class.
func (a album) folder(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for class, photos := range a {
		require.NoError(t, os.Mkdir(filepath.Join(dir, class), 0o750))
		for i, photo := range photos {
			require.NoError(t, os.Symlink(photo, filepath.Join(dir, class, fmt.Sprintf("%04d-%s", i, filepath.Base(photo)))))
		}
	}
	return dir
}

func (a album) teach(t *testing.T) (model string, report api.Teaching) {
	t.Helper()
	model = filepath.Join(t.TempDir(), "taught.tflite")
	return model, jsonLines[api.Teaching](t, nil, "teach", a.folder(t), "-o", model)[0]
}

// score returns the shares of the photos that get their class, and unknown.
func (a album) score(t *testing.T, model string) (right, unknown float64) {
	t.Helper()
	lines := classify(t, onCPU, "--model", model, a.folder(t))
	for _, line := range lines {
		if line.Label == filepath.Base(filepath.Dir(line.Path)) {
			right++
		}
		if line.Label == api.Unknown {
			unknown++
		}
	}
	return right / float64(len(lines)), unknown / float64(len(lines))
}

// Filters for FFmpeg. The infrared is flat and follows red most, so it is not the grey that teaching makes for itself.
const (
	darker   = "format=rgb24,lutrgb=r=val*0.7:g=val*0.7:b=val*0.7"
	brighter = "format=rgb24,lutrgb=r=val*1.3:g=val*1.3:b=val*1.3"
	infrared = "format=rgb24,colorchannelmixer=.7:.2:.1:0:.7:.2:.1:0:.7:.2:.1,format=yuvj420p,eq=contrast=0.7,noise=c0s=8:c0f=t"
)

// stills returns the frames that FFmpeg makes, as photos.
func stills(t *testing.T, arguments ...string) []string {
	t.Helper()
	pattern := testkit.FFmpeg(t, "%03d.jpg", append(arguments, "-vsync", "0", "-q:v", "3")...)
	return photosIn(t, filepath.Dir(pattern))
}

func photosIn(t *testing.T, dir string) []string {
	t.Helper()
	photos, err := filepath.Glob(filepath.Join(dir, "*.[jJ]*"))
	require.NoError(t, err)
	require.NotEmpty(t, photos)
	return photos
}

func filtered(t *testing.T, filter string, photos []string) []string {
	t.Helper()
	result := stills(t, "-pattern_type", "glob", "-i", album{"in": photos}.folder(t)+"/in/*.jpg", "-vf", filter)
	require.Len(t, result, len(photos))
	return result
}

func (a album) filtered(t *testing.T, filter string) album {
	t.Helper()
	result := album{}
	for class, photos := range a {
		result[class] = filtered(t, filter, photos)
	}
	return result
}

// bananas picks ten examples a class at random, and returns the others too.
func bananas(t *testing.T, seed uint64) (examples, rest album) {
	t.Helper()
	examples, rest = album{}, album{}
	random := rand.New(rand.NewPCG(seed, 0))
	for _, class := range []string{"ripe", "unripe"} {
		photos := photosIn(t, testkit.Shared(t, "data/bananas/"+class))
		random.Shuffle(len(photos), func(i, j int) { photos[i], photos[j] = photos[j], photos[i] })
		examples[class], rest[class] = photos[:10:10], photos[10:]
	}
	return examples, rest
}

// assertKnowsItsOwn wants unknown for unrelated photos, and not for true ones in any light.
func assertKnowsItsOwn(t *testing.T, model string, own album) {
	t.Helper()
	_, unknown := album{"other": photosIn(t, testkit.Shared(t, "data/calibration"))}.score(t, model)
	t.Logf("unrelated photos: %.1f%% unknown", 100*unknown)
	assert.GreaterOrEqual(t, unknown, 0.95)
	for light, photos := range map[string]album{"as they are": own, "darker": own.filtered(t, darker), "brighter": own.filtered(t, brighter)} {
		right, unknown := photos.score(t, model)
		t.Logf("true photos, %s: %.1f%% right, %.1f%% unknown", light, 100*right, 100*unknown)
		assert.LessOrEqual(t, unknown, 0.03, light)
		assert.GreaterOrEqual(t, right, 0.95, light)
	}
}

func TestTenBananasAClass(t *testing.T) {
	for seed := range uint64(5) {
		examples, rest := bananas(t, seed)
		model, report := examples.teach(t)
		right, _ := rest.score(t, model)
		t.Logf("split %d: %.1f%% right, with %d stages at %d px", seed, 100*right, report.Depth, report.Size)
		assert.GreaterOrEqual(t, right, 0.98, "split %d", seed)
		assert.Empty(t, report.Suspects)
		assert.Empty(t, report.Warnings)
		if seed == 0 || os.Getenv("LONG") == "1" {
			assertKnowsItsOwn(t, model, rest)
		}
	}
}

// The zone round the table in the video of visitors, and the seconds at which it is clearly free or occupied (model-labelled).
const tableZone = "crop=230:368:346:22"

var (
	taughtSeconds = map[string][]int{"free": {0, 2, 4, 6, 20, 22, 45, 46, 48, 49}, "occupied": {9, 11, 13, 15, 17, 26, 30, 34, 38, 42}}
	laterSpans    = map[string][][2]int{
		"free":     {{70, 74}, {86, 92}, {120, 123}, {136, 139}},
		"occupied": {{52, 68}, {76, 85}, {94, 118}, {125, 134}},
	}
	fourVisits = append(slices.Repeat([]string{"free", "occupied"}, 4), "free")
)

func visitorsVideo(t *testing.T) string {
	t.Helper()
	return testkit.Shared(t, "data/video/one-by-one-person-detection.mp4")
}

// tableAlbums returns the examples from the first 50 s, and a frame of each later second.
func tableAlbums(t *testing.T) (examples, later album) {
	t.Helper()
	seconds := stills(t, "-i", visitorsVideo(t), "-vf", `select=not(mod(n\,10)),`+tableZone)
	examples, later = album{}, album{}
	for class, taught := range taughtSeconds {
		for _, second := range taught {
			examples[class] = append(examples[class], seconds[second])
		}
		for _, span := range laterSpans[class] {
			later[class] = append(later[class], seconds[span[0]:span[1]+1]...)
		}
	}
	return examples, later
}

// laterVisits is the zone from the 50th second on, after more filters.
func laterVisits(t *testing.T, filters string) string {
	t.Helper()
	return testkit.FFmpeg(t, "later.avi", "-ss", "50", "-i", visitorsVideo(t), "-vf", tableZone+","+filters, "-c:v", "mjpeg", "-q:v", "3")
}

func TestFourNewVisitorsAtATaughtTable(t *testing.T) {
	examples, later := tableAlbums(t)
	model, report := examples.teach(t)
	assert.Nil(t, report.Accuracy, "the free table is always the same picture")
	assert.Contains(t, report.Unmeasured, `"free" are near-duplicates`)
	assertKnowsItsOwn(t, model, later)

	t.Run("a covered lens and a turned camera", func(t *testing.T) {
		free := later["free"][:1]
		_, unknown := album{"other": slices.Concat(
			filtered(t, "drawbox=c=black:t=fill", free), filtered(t, "drawbox=c=0x201010:t=fill,noise=alls=10", free),
			filtered(t, "drawbox=c=white:t=fill", free), filtered(t, "gblur=sigma=60", free),
			stills(t, "-i", visitorsVideo(t), "-vf", "crop=230:368:0:22", "-frames:v", "1"),
		)}.score(t, model)
		assert.Equal(t, 1.0, unknown)
	})
	t.Run("frames", func(t *testing.T) {
		var labels []string
		state := watch.New(watch.Rules{Threshold: 0.5, Hold: time.Second, HoldUnknown: 5 * time.Second}, api.State{}, time.Unix(0, 0))
		for i, line := range classify(t, onCPU, "--model", model, laterVisits(t, "fps=5")) {
			if state.Observe(line.Ranking, time.Unix(0, 0).Add(time.Duration(i)*time.Second/5)) {
				labels = append(labels, state.State().Label)
			}
		}
		assert.Equal(t, fourVisits, labels)
	})
	t.Run("daemon", func(t *testing.T) {
		if os.Getenv("LONG") != "1" {
			t.Skip("plays the video in real time: set LONG=1")
		}
		// The still end keeps the video from looping.
		video, broker := laterVisits(t, "tpad=start_mode=clone:start_duration=3:stop_mode=clone:stop_duration=60"), testkit.FreeAddress(t)
		testkit.Mosquitto(t, broker)
		subscriber := testkit.Subscribe(t, broker, zone+"label")
		start(t, "run", "EDGED_BROKER="+broker, "EDGED_SOURCE="+video, "EDGED_MODEL="+model)
		subscriber.Await(zone+"label", "free")
		time.Sleep(100 * time.Second)
		labels := subscriber.Payloads(zone + "label")
		assert.Equal(t, fourVisits, labels[slices.Index(labels, "free"):])
	})
}

func TestATaughtModelIsAnOrdinaryOne(t *testing.T) {
	examples, rest := bananas(t, 0)
	const name = "überreif 熟"
	examples, rest = album{name: examples["ripe"], "unripe": examples["unripe"]}, album{name: rest["ripe"][:4], "unripe": rest["unripe"][:3]}
	dir := examples.folder(t)
	for _, stray := range []string{".DS_Store", "notes.txt", "unripe/.DS_Store", "unripe/._a.jpg", "unripe/Thumbs.db", "__MACOSX/a.jpg", ".git/a.jpg"} {
		testkit.WriteIn(t, dir, stray, []byte("stray"))
	}
	testkit.WriteIn(t, dir, "loose.jpg", testkit.Read(t, shuttle(t)))
	model := filepath.Join(t.TempDir(), "taught.tflite")
	p := testkit.Run(t, []string{"EDGED_THREADS=3"}, filepath.Join(string(testkit.Raced(t)), "bin/edged"), "teach", dir, "-o", model)
	assert.Empty(t, p.Stderr.String())
	assert.Regexp(t, `^class +examples +night +distinct +as unripe +as `+name+` +as unknown\nunripe +10 +0 +\d+ +10 +0 +0\n`+name+` +10 .*\n\n`+
		`held-out accuracy: 100.0%\nwarning: photos that are in no class's folder.*\nwrote .*taught.tflite: .* MB, 3 stages at 96 px\n$`, p.Stdout.String())

	again := filepath.Join(t.TempDir(), "again.tflite")
	testkit.Run(t, []string{"EDGED_THREADS=1", "EDGED_MODEL=" + model}, edged(t), "teach", examples.folder(t), "-o", again)
	assert.True(t, slices.Equal(testkit.Read(t, model), testkit.Read(t, again)), "the same photos give the same bytes")

	g, err := models.Decode(testkit.Read(t, model))
	require.NoError(t, err)
	assert.Equal(t, []string{"unripe", name}, g.Card.Labels)
	assert.Equal(t, models.Int8, g.Input.Type)
	assertFails(t, testkit.Start(t, nil, edged(t), "teach", dir, "-o", again, "--base", model), 1, "the base has itself been taught")

	rest["unripe"] = append(rest["unripe"], shuttle(t))
	photos := rest.folder(t)
	assert.Equal(t, 7.0/8, *jsonLines[api.Evaluation](t, onCPU, "eval", "--model", model, photos)[0].Top1, "unknown is a wrong answer")
	assertSameOnGPU(t, model, photos)
}

func assertSameOnGPU(t *testing.T, model string, photos ...string) {
	t.Helper()
	arguments := append([]string{"--model", model}, photos...)
	gpu := classify(t, append(testkit.Lavapipe(t), "EDGED_ACCELERATOR=gpu"), arguments...)
	for i, cpu := range classify(t, onCPU, arguments...) {
		assert.Equal(t, cpu.Label, gpu[i].Label, cpu.Path)
		assert.InDelta(t, cpu.Confidence, gpu[i].Confidence, 0.1, cpu.Path)
	}
}

func TestNightAndDayAreOneClass(t *testing.T) {
	examples, rest := bananas(t, 1)
	atNight := rest.filtered(t, infrared)
	copy(examples["ripe"], filtered(t, infrared, examples["ripe"][:4]))
	model, report := examples.teach(t)
	require.Len(t, report.Warnings, 1)
	assert.Contains(t, report.Warnings[0], `night (grey) examples, but none of "unripe"`)
	right, _ := atNight.score(t, model)
	assert.Greater(t, right, 0.8, "grey does not come to mean ripe")

	copy(examples["unripe"], filtered(t, infrared, examples["unripe"][:3]))
	model, report = examples.teach(t)
	assert.Empty(t, report.Warnings)
	assert.Equal(t, []int{4, 3}, []int{report.Classes[0].Night, report.Classes[1].Night})
	for _, photos := range []album{rest, atNight} {
		right, _ := photos.score(t, model)
		assert.GreaterOrEqual(t, right, 0.97)
	}
}

func TestUnevenClasses(t *testing.T) {
	examples, rest := bananas(t, 2)
	model, report := album{"ripe": examples["ripe"][:3], "unripe": slices.Concat(examples["unripe"], rest["unripe"])}.teach(t)
	require.Len(t, report.Warnings, 1)
	assert.Contains(t, report.Warnings[0], `few examples of "ripe":`)
	right, _ := album{"ripe": slices.Concat(examples["ripe"][3:], rest["ripe"])}.score(t, model)
	assert.GreaterOrEqual(t, right, 0.95)
}

func TestMislabelledExamplesAreNamed(t *testing.T) {
	examples, rest := bananas(t, 3)
	wrong := rest["unripe"][0]
	examples["ripe"] = append(examples["ripe"], wrong)
	model, report := examples.teach(t)
	require.Len(t, report.Suspects, 1)
	suspect := report.Suspects[0]
	assert.True(t, strings.HasSuffix(suspect.Path, "ripe/0010-"+filepath.Base(wrong)), suspect.Path)
	assert.Equal(t, []string{"ripe", "unripe"}, []string{suspect.Given, suspect.Likelier})
	assert.False(t, suspect.LeftOut, "it is no other example's twin")
	assert.Equal(t, [][]int{{10, 1, 0}, {0, 10, 0}}, report.Confusion)
	assert.InDelta(t, (10.0/11+1)/2, *report.Accuracy, 1e-9)
	right, _ := rest.score(t, model)
	assert.GreaterOrEqual(t, right, 0.9)
}

func TestAWrongTapAtAFixedCameraIsLeftOut(t *testing.T) {
	// The left bottle stands there for the first 6 s, and is away from 7 to 11 s and from 18 to 27 s (model-labelled).
	frames := stills(t, "-i", testkit.Shared(t, "data/video/bottle-detection.mp4"), "-t", "26", "-vf", "fps=2,crop=172:270:20:72")
	model, report := album{"away": slices.Concat(frames[15:20], frames[10:11], frames[37:42]), "there": frames[:10]}.teach(t)
	require.Len(t, report.Suspects, 1)
	assert.True(t, report.Suspects[0].LeftOut)
	assert.Contains(t, report.Suspects[0].Path, "away/0005-")
	assert.Equal(t, []api.TaughtClass{{Name: "away", Examples: 10, Distinct: 1}, {Name: "there", Examples: 10, Distinct: 1}}, report.Classes)
	for i, line := range classify(t, onCPU, "--model", model, frames[28], frames[50]) {
		assert.Equal(t, []string{"there", "away"}[i], line.Label)
		assert.Greater(t, line.Confidence, float32(0.9))
	}
}

// The classes here mean nothing, so only an example's near-duplicates could give its class away.
func TestNearDuplicatesDoNotFlatterTheAccuracy(t *testing.T) {
	examples := album{}
	for i, photo := range photosIn(t, testkit.Shared(t, "data/imagenet-val"))[:10] {
		class := strconv.Itoa(i % 2)
		burst := stills(t, "-loop", "1", "-i", photo, "-vf", "crop=224:224:n:0:exact=1,noise=alls=6:allf=t,eq=brightness=n/100:eval=frame", "-frames:v", "3")
		examples[class] = append(examples[class], burst...)
	}
	_, report := examples.teach(t)
	for _, class := range report.Classes {
		assert.Equal(t, []int{15, 5}, []int{class.Examples, class.Distinct})
	}
	assert.Less(t, *report.Accuracy, 0.8)
	assert.Contains(t, strings.Join(report.Warnings, "\n"), "hard to tell apart")
}

func TestKindsOfObjectTakeTheLastStage(t *testing.T) {
	dir, examples := testkit.Shared(t, "data/imagenet-val"), album{}
	for row := range strings.Lines(string(testkit.Read(t, filepath.Join(dir, "labels.tsv")))) {
		if fields := strings.Split(row, "\t"); slices.Contains([]string{"143", "300", "323", "900", "846", "760"}, fields[1]) {
			examples[fields[1]] = append(examples[fields[1]], filepath.Join(dir, fields[0]))
		}
	}
	model, report := examples.teach(t)
	assert.Equal(t, 4, report.Depth)
	assert.Greater(t, *report.Accuracy, 0.8)
	assert.Contains(t, strings.Join(report.Warnings, "\n"), "vary so much")
	assertSameOnGPU(t, model, examples["143"][0], examples["900"][0])
}

func TestTeachingRefusesBadInput(t *testing.T) {
	photo, base := shuttle(t), testkit.Built(t).Model()
	three := []string{photo, photo, photo}
	with := func(class string, photos ...string) string { return album{"a": three, class: photos}.folder(t) }
	good, crowd := with("b", three...), album{}
	for class := range api.MaxClasses + 1 {
		crowd[strconv.Itoa(class)] = three
	}
	video := testkit.FFmpeg(t, "video.jpg", "-i", photo, "-f", "avi")
	pipe := filepath.Join(t.TempDir(), "pipe.jpg")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	cut := testkit.Write(t, "cut.tflite", testkit.Read(t, base)[:1<<20])
	for _, c := range []struct {
		arguments []string
		exit      int
		want      string
	}{
		{[]string{"absent"}, 1, "absent does not exist"},
		{[]string{photo}, 1, "is not a folder"},
		{[]string{filepath.Join(good, "a")}, 1, "has no classes: give it a folder of photos for each"},
		{[]string{album{"a": three}.folder(t)}, 1, `only the class "a"`},
		{[]string{with("b", photo, photo)}, 1, `"b" has too few examples \(2\): give it at least 3`},
		{[]string{with("b")}, 1, `"b" has too few examples \(0\)`},
		{[]string{with("Unknown", three...)}, 1, `"Unknown" is reserved`},
		{[]string{with("b\x1b[2J", three...)}, 1, "cannot be printed"},
		{[]string{with("A", three...)}, 1, `"A" and "a" are too alike`},
		{[]string{crowd.folder(t)}, 1, "33 classes, and the limit is 32"},
		{[]string{with("b", slices.Repeat(three, 666)...)}, 1, "2001 examples, and the limit is 2000"},
		{[]string{with("b", photo, photo, testkit.Write(t, "text.jpg", []byte("text")))}, 1, "b/0002-text.jpg: "},
		{[]string{with("b", photo, photo, "absent.jpg")}, 1, "b/0002-absent.jpg: "},
		{[]string{with("b", photo, photo, video)}, 1, "b/0002-video.jpg"},
		{[]string{with("b", photo, photo, pipe)}, 1, "b/0002-pipe.jpg is not a photo"},
		{[]string{good, "--base", testkit.Path(t, "models/testdata/format1.tflite")}, 1, "cannot be taught: name an int8 ResNet"},
		{[]string{good, "--base", cut}, 1, "cut.tflite: the file is cut off"},
		{[]string{good, "-o", "absent/out.tflite"}, 1, "cannot write absent/out.tflite"},
		{[]string{good, "-o", good}, 2, "is not a model to replace"},
		{[]string{good, "-o", filepath.Join(good, "a", "new.jpg")}, 2, "is not a model to replace"},
		{[]string{good, "--base", cut, "-o", cut}, 2, "is not a model to replace"},
		{nil, 2, "see --help"},
	} {
		old := testkit.Write(t, "old.tflite", []byte("old"))
		assertFails(t, testkit.Start(t, nil, edged(t), append([]string{"teach", "-o", old}, c.arguments...)...), c.exit, c.want)
		assert.Equal(t, "old", string(testkit.Read(t, old)))
		left, _ := os.ReadDir(filepath.Dir(old))
		assert.Len(t, left, 1, c.want)
	}
}

func TestInterruptedTeachingLeavesNothing(t *testing.T) {
	photos, out := slices.Repeat([]string{shuttle(t)}, 1000), t.TempDir()
	p := testkit.Start(t, nil, edged(t), "teach", album{"a": photos, "b": photos}.folder(t), "-o", filepath.Join(out, "out.tflite"))
	testkit.Until(t, "the worker", func() bool { return len(p.Family()) > 1 })
	p.Stop(syscall.SIGTERM)
	assertFails(t, p, 1, "interrupted")
	left, _ := os.ReadDir(out)
	assert.Empty(t, left)
}
