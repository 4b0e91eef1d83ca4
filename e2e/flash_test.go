package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
	"edged/internal/testkit/colours"
	"edged/internal/testkit/images"
)

// vendor has a root that is only described, a signed package source for it, and a small stand-in for edged's package.
type vendor struct {
	t                  *testing.T
	root, deb, sources string
	env                []string
}

const vendorSettings = "EDGED_BROKER=nas\nEDGED_BROKER_USERNAME=me\nEDGED_BROKER_PASSWORD_FILE=/srv/broker password\n"

func makeDeb(t *testing.T, dir, name, architecture, fields string, files map[string][]byte) string {
	t.Helper()
	tree, deb := t.TempDir(), filepath.Join(dir, name+".deb")
	testkit.WriteIn(t, tree, "DEBIAN/control", fmt.Appendf(nil, "Package: %s\nVersion: 1:1.0\nArchitecture: %s\nMaintainer: test\nDescription: test\n%s", name, architecture, fields))
	for path, content := range files {
		testkit.WriteIn(t, tree, path, content)
	}
	testkit.Run(t, nil, "dpkg-deb", "--nocheck", "-Znone", "--build", tree, deb)
	return deb
}

func (v *vendor) makePackage(distribution, architecture, depends string) string {
	return makeDeb(v.t, v.t.TempDir(), "edged", architecture, fmt.Sprintf("Edged-Distribution: %s\nDepends: %s\n", distribution, depends),
		map[string][]byte{"usr/share/edged/resnet18.tflite": colours.Model(v.t), "usr/share/edged/edged.env": []byte("# sample\n")})
}

func newVendor(t *testing.T) *vendor {
	t.Helper()
	v := &vendor{t: t, root: t.TempDir(), sources: t.TempDir(), env: []string{"XDG_CACHE_HOME=" + t.TempDir(), "EDGED_FPS=this computer's"}}
	v.deb = v.makePackage("ubuntu22.04", "arm64", "libhad, liblacked")
	large := make([]byte, 12<<20)
	_, _ = rand.Read(large)
	makeDeb(t, v.sources, "liblacked", "arm64", "Depends: libdeeper\nRecommends: extra\n", nil)
	makeDeb(t, v.sources, "libdeeper", "arm64", "", map[string][]byte{"usr/lib/large": large})
	for _, name := range []string{"libhad", "extra", "systemd-timesyncd", "gstreamer1.0-libcamera"} {
		makeDeb(t, v.sources, name, "arm64", "", nil)
	}
	testkit.Run(t, []string{"GNUPGHOME=" + t.TempDir()}, "sh", "-ec", `cd "$0"; trap 'gpgconf --kill gpg-agent' EXIT
		apt-ftparchive packages . >Packages
		gpg --batch --passphrase '' --quick-generate-key test ed25519; gpg --export >key
		apt-ftparchive release . | gpg --clearsign >signed; mv signed InRelease`, v.sources)
	server := httptest.NewServer(http.FileServer(http.Dir(v.sources)))
	t.Cleanup(server.Close)

	installed := fmt.Sprintf("Package: dpkg%[1]sPackage: systemd%[1]sPackage: libhad%[1]s", "\nStatus: install ok installed\nArchitecture: arm64\nVersion: 0.9\n\n")
	for path, content := range map[string]string{
		"usr/lib/os-release": "ID=ubuntu\nVERSION_ID=\"22.04\"\n", "var/lib/dpkg/status": installed,
		"etc/machine-id": strings.Repeat("a", 32) + "\n", "var/lib/dbus/machine-id": strings.Repeat("a", 32) + "\n",
		"usr/share/keyrings/vendor.gpg":      string(testkit.Read(t, v.sources+"/key")),
		"etc/apt/sources.list":               "deb [signed-by=/usr/share/keyrings/vendor.gpg] " + server.URL + " ./\n",
		"etc/apt/sources.list.d/nvidia.list": "deb " + server.URL + "/jetson/<SOC> r36.4 main\n",
		"etc/systemd/system/other.service":   "", "data/colours.tflite": string(colours.Model(t)),
	} {
		testkit.WriteIn(t, v.root, path, []byte(content))
	}
	for name, target := range map[string]string{"etc/os-release": "/usr/lib/os-release", "opt": "/data", "etc/systemd/system/default.target": "/lib/systemd/system/nv-oem-config.target"} {
		require.NoError(t, os.Symlink(target, filepath.Join(v.root, name)))
	}
	return v
}

func (v *vendor) command(arguments ...string) []string {
	return append([]string{filepath.Join(string(testkit.Built(v.t)), "bin/edged"), "flash", "--package", v.deb}, arguments...)
}

func (v *vendor) start(command []string) *testkit.Process {
	return testkit.Start(v.t, v.env, command[0], command[1:]...)
}

func (v *vendor) flash(arguments ...string) *testkit.Process {
	v.t.Helper()
	p := v.start(v.command(arguments...))
	require.Zero(v.t, p.Wait(), &p.Stderr)
	return p
}

// everything has an option of each kind.
func (v *vendor) everything() []string {
	zones := testkit.Write(v.t, "mine.yaml", []byte("zones:\n- {name: gate, box: [0, 0, 1, 1], model: models/gate.tflite, active: open}\n"))
	testkit.WriteIn(v.t, filepath.Dir(zones), "models/gate.tflite", colours.Model(v.t, "open", "shut", "ajar"))
	return []string{
		"--env-file", testkit.Write(v.t, "edged.env", []byte(vendorSettings+"EDGED_DEVICE=\r\nEDGED_SOURCE=csi://0\r\nEDGED_MODEL=/opt/colours.tflite\r\n")),
		"--zones", zones, "--device", "gate", "--ntp", "10.1.1.1", "--skip-wizard",
		"--add", testkit.Write(v.t, "password", []byte(password)) + ":/srv/broker password",
		"--add", testkit.Write(v.t, `"my" wifi`, []byte("profile")) + ":/opt/",
	}
}

func names(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (v *vendor) hasEverything(root string) {
	t, waiting := v.t, root+"/var/lib/edged-install/"
	assert.Equal(t, []string{
		"edged.deb", "files.tar", "gstreamer1.0-libcamera_1%3a1.0_arm64.deb", "install",
		"libdeeper_1%3a1.0_arm64.deb", "liblacked_1%3a1.0_arm64.deb", "systemd-timesyncd_1%3a1.0_arm64.deb",
	}, names(t, waiting))
	assert.True(t, bytes.Equal(testkit.Read(t, v.sources+"/libdeeper.deb"), testkit.Read(t, waiting+"libdeeper_1%3a1.0_arm64.deb")))
	listing := testkit.Run(t, nil, "tar", "-tvf", waiting+"files.tar").Stdout.String()
	for _, file := range []string{"root/edged .* etc/edged/edged.env", "root/edged .* srv/broker password", "edged/edged .* var/lib/edged/zones.yaml", "edged/edged .* var/lib/edged/models/gate.tflite"} {
		assert.Regexp(t, "-rw-r----- "+file+"\n", listing)
	}
	assert.Equal(t, vendorSettings+"EDGED_SOURCE=csi://0\nEDGED_MODEL=/opt/colours.tflite\nEDGED_DEVICE=gate\n",
		testkit.Run(t, nil, "tar", "-xOf", waiting+"files.tar", "etc/edged/edged.env").Stdout.String())
	assert.Equal(t, "600\n600\n644\n", testkit.Run(t, nil, "stat", "-c%a", waiting+"files.tar", root+`/data/"my" wifi`, root+"/etc/systemd/timesyncd.conf.d/zz-edged.conf").Stdout.String())
	assert.Empty(t, testkit.Read(t, root+"/etc/machine-id"))
	assert.Equal(t, "/etc/machine-id\n", testkit.Run(t, nil, "readlink", root+"/var/lib/dbus/machine-id").Stdout.String())
	assert.Equal(t, []string{"edged-install.service", "multi-user.target.wants", "other.service"}, names(t, root+"/etc/systemd/system"))
}

func zipOf(t *testing.T, image string) string {
	t.Helper()
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	require.NoError(t, archive.AddFS(os.DirFS(filepath.Dir(image))))
	require.NoError(t, archive.Close())
	return testkit.Write(t, "image.zip", packed.Bytes())
}

func xzOf(t *testing.T, image string) string {
	t.Helper()
	return testkit.Write(t, "image.img.xz", []byte(testkit.Run(t, nil, "xz", "-0c", image).Stdout.String()))
}

func TestFlashGrowsAndFillsBothLayouts(t *testing.T) {
	v := newVendor(t)
	for layout, pack := range map[images.Layout]func(*testing.T, string) string{images.Jetson: zipOf, images.Pi: xzOf} {
		plain := images.Make(t, layout, v.root, 10)
		for _, image := range []string{plain, pack(t, plain)} {
			before, out := testkit.Read(t, image), filepath.Join(t.TempDir(), "what?.img")
			v.flash(append(v.everything(), image, "-o", out)...)
			assert.True(t, bytes.Equal(before, testkit.Read(t, image)), "the image is as it was")
			assert.Equal(t, []string{"what?.img"}, names(t, filepath.Dir(out)))
			flashed := filepath.Join(filepath.Dir(out), layout.Name+".img")
			require.NoError(t, os.Rename(out, flashed))

			table := func(image string) string {
				p := testkit.Run(t, nil, "sfdisk", "--dump", image)
				assert.Empty(t, p.Stderr.String())
				return regexp.MustCompile(`(?m)^/\S+|^(device|last-lba):.*|18432, size= *\d+`).ReplaceAllString(p.Stdout.String(), "")
			}
			assert.Equal(t, table(plain), table(flashed), "only the root's size changes")
			testkit.Run(t, nil, "cmp", "--ignore-initial=1M", "--bytes=8M", plain, flashed)
			testkit.Run(t, nil, "e2fsck", "-fn", images.Root(flashed))
			v.hasEverything(images.Extract(t, flashed))
		}
	}
}

func TestFlashChangesAFolder(t *testing.T) {
	v := newVendor(t)
	asRoot := func(arguments ...string) *testkit.Process {
		return v.start(slices.Concat(testkit.PrivateMounts(t), v.command("--rootfs", v.root), arguments))
	}
	files := func() string { return testkit.Run(t, nil, "find", v.root).Stdout.String() }
	before := files()
	failed := asRoot("--add", v.deb+":/etc/machine-id/below")
	assert.Equal(t, 1, failed.Wait())
	assert.Contains(t, failed.Stderr.String(), "/etc/machine-id is a file")
	assert.ElementsMatch(t, strings.Fields(before), strings.Fields(files()))

	first := asRoot()
	require.Zero(t, first.Wait())
	assert.Contains(t, first.Stderr.String(), "--skip-wizard")
	testkit.WriteIn(t, v.root, "var/lib/edged-install/stale.deb", nil)
	require.Zero(t, asRoot(v.everything()...).Wait())
	v.hasEverything(v.root)
}

func TestFlashRefusesAndHarmsNothing(t *testing.T) {
	v := newVendor(t)
	pi, jetson, dir := images.Make(t, images.Pi, v.root, 10), images.Make(t, images.Jetson, v.root, 10), t.TempDir()
	out, before := testkit.WriteIn(t, dir, "out.img", []byte("an earlier one")), testkit.Read(t, pi)
	half := func(path string) string {
		content := testkit.Read(t, path)
		return testkit.Write(t, filepath.Base(path), content[:len(content)/2])
	}
	settings := func(content string) string { return "--env-file=" + testkit.Write(t, "edged.env", []byte(content)) }
	zones := func(fields string) string {
		return "--zones=" + testkit.Write(t, "zones.yaml", []byte("zones:\n- {name: a, box: [0, 0, 1, 1], "+fields+"}"))
	}
	table := func(table string) string {
		return images.Make(t, images.Layout{Name: "other", Table: table}, v.root, 10)
	}
	check := func(p *testkit.Process, status int, message string) {
		t.Helper()
		assert.Equal(t, status, p.Wait(), message)
		assert.Regexp(t, "^(level=.*\n)*edged: .*"+message+".*\n$", p.Stderr.String())
	}
	for _, c := range []struct {
		status    int
		message   string
		arguments []string
	}{
		{2, "wrong architecture.*amd64.*make deb TARGET=", []string{pi, "--package", v.makePackage("ubuntu22.04", "amd64", "libhad")}},
		{2, "wrong distribution.*debian12.*ubuntu22.04", []string{pi, "--package", v.makePackage("debian12", "arm64", "libhad")}},
		{1, "unmet dependencies.*libnowhere", []string{pi, "--package", v.makePackage("ubuntu22.04", "arm64", "libnowhere")}},
		{2, "cannot be unpacked", []string{pi, "--package", half(v.deb)}},
		{2, "not edged's package", []string{pi, "--package", v.sources + "/extra.deb"}},
		{2, "layout is unknown", []string{v.deb}},
		{2, "layout is unknown", []string{table("label: gpt\nstart=9MiB, name=root\n")}},
		{2, "layout is unknown", []string{table("label: gpt\nstart=1MiB, name=APP\n")}},
		{1, "another partition follows", []string{table(images.Pi.Table[:len(images.Pi.Table)-1] + ", size=11MiB\nstart=20MiB\n")}},
		{2, "cut off", []string{half(pi)}},
		{2, "cut off", []string{half(jetson)}},
		{1, "cut off", []string{half(xzOf(t, pi))}},
		{1, "cut off", []string{half(zipOf(t, jetson))}},
		{2, "line 1: EDGED_SORCE.*EDGED_SOURCE", []string{pi, settings("EDGED_SORCE=csi://0")}},
		{2, "EDGED_BROKER_PASSWORD_FILE.*--add FILE:/srv/broker password", []string{pi, settings(vendorSettings)}},
		{2, "EDGED_MODEL.*not be on the device", []string{pi, settings("EDGED_MODEL=" + testkit.Built(t).Model())}},
		{2, "EDGED_MODEL.*cannot use the model", []string{pi, settings("EDGED_MODEL=/etc/machine-id")}},
		{2, "camera main.*not be on the device", []string{pi, settings("EDGED_SOURCE=/srv/video.mp4")}},
		{2, "EDGED_BROKER_CA", []string{pi, settings("EDGED_BROKER=mqtts://nas\nEDGED_BROKER_CA=/etc/edged/ca"), "--add", v.deb + ":/etc/edged/ca"}},
		{2, "names the device a, and --device b", []string{pi, settings("EDGED_DEVICE=a"), "--device=b"}},
		{2, `line 2.*"gren".*"green"`, []string{pi, zones("active: gren")}},
		{2, "line 2.*gate.tflite would not be on the device", []string{pi, zones("model: gate.tflite")}},
		{2, "/data is a folder", []string{pi, "--add", v.deb + ":/data"}},
		{2, "SRC:DEST", []string{pi, "--add", v.deb}},
		{2, "host name or address", []string{pi, "--ntp", "ntp://nas"}},
		{2, "never changed", []string{pi, "-o", pi}},
		{2, "neither a file nor a card", []string{pi, "-o", dir}},
		{2, "either IMAGE", []string{pi, "--rootfs", v.root}},
	} {
		check(v.start(v.command(append([]string{"-o", out}, c.arguments...)...)), c.status, c.message)
	}
	// The first is too small for the copy, the second for the packages.
	for _, size := range []string{"64k", "8m"} {
		small := t.TempDir()
		full := v.start(slices.Concat(testkit.PrivateMounts(t),
			[]string{"sh", "-c", `mount -t tmpfs -o size=` + size + ` none "$0" && "$@"; status=$?; ls -A "$0"; exit $status`, small}, v.command(pi, "-o", small+"/out.img")))
		check(full, 1, "is full")
		assert.Empty(t, full.Stdout.String())
	}
	assert.Equal(t, []string{"out.img"}, names(t, dir))
	assert.Equal(t, "an earlier one", string(testkit.Read(t, out)))
	assert.True(t, bytes.Equal(before, testkit.Read(t, pi)), "the image is as it was")
}

func TestFlashChecksSomeoneElsesModelWithItsHints(t *testing.T) {
	v := newVendor(t)
	image, model := images.Make(t, images.Pi, v.root, 10), testkit.Shared(t, "data/tflite/vww_96_float.tflite")
	zones := testkit.Write(t, "zones.yaml", []byte("zones:\n- {name: door, box: [0, 0, 1, 1], active: somebody}\n"))
	const labels, inputRange = "EDGED_MODEL_LABELS=/etc/edged/labels.txt\n", "EDGED_MODEL_INPUT_RANGE=0..1\n"
	flash := func(settings, labelFile string) (*testkit.Process, string) {
		out := filepath.Join(t.TempDir(), "out.img")
		arguments := []string{
			image, "-o", out, "--zones", zones, "--add", model + ":/etc/edged/vww.tflite",
			"--env-file", testkit.Write(t, "edged.env", []byte("EDGED_MODEL=/etc/edged/vww.tflite\n"+settings)),
		}
		if labelFile != "" {
			arguments = append(arguments, "--add", testkit.Write(t, "labels.txt", []byte(labelFile))+":/etc/edged/labels.txt")
		}
		return v.start(v.command(arguments...)), out
	}
	for _, c := range []struct{ message, settings, labelFile string }{
		{"EDGED_MODEL_LABELS.*--add FILE:/etc/edged/labels.txt", labels + inputRange, ""},
		{"2 classes.*3 labels", labels + inputRange, "nobody\nsomebody\ncat\n"},
		{"black and white.*EDGED_MODEL_INPUT_RANGE", labels, "nobody\nsomebody\n"},
		{`"somebody".*"class 1"`, inputRange, ""},
	} {
		p, out := flash(c.settings, c.labelFile)
		assert.Equal(t, 2, p.Wait(), c.message)
		assert.Regexp(t, c.message, p.Stderr.String())
		assert.NoFileExists(t, out)
	}
	p, out := flash(labels+inputRange, "nobody\nsomebody\n")
	require.Zero(t, p.Wait(), &p.Stderr)
	listing := testkit.Run(t, nil, "tar", "-tvf", images.Extract(t, out)+"/var/lib/edged-install/files.tar").Stdout.String()
	assert.Regexp(t, "root/edged .* etc/edged/labels.txt\n", listing, "the service can read it")
}

func TestThePackageIsSmallSandboxedAndWhole(t *testing.T) {
	deb, root := testkit.Package(t), t.TempDir()
	assert.Less(t, len(testkit.Read(t, deb)), 40_000_000)
	assert.Regexp(t, `libopencv-core\S+ \(>= 4.*libvulkan1`, testkit.Run(t, nil, "dpkg-deb", "--field", deb, "Depends").Stdout.String())
	testkit.Run(t, nil, "dpkg-deb", "--extract", deb, root)

	assert.Contains(t, testkit.Run(t, testkit.NoGPU, root+"/usr/bin/edged", "classify", shuttle(t)).Stdout.String(), "space shuttle")
	security := testkit.Run(t, nil, "systemd-analyze", "security", "--offline=true", root+"/usr/lib/systemd/system/edged.service").Stdout.String()
	exposure, err := strconv.ParseFloat(regexp.MustCompile(`edged.service: ([\d.]+)`).FindStringSubmatch(security)[1], 64)
	require.NoError(t, err)
	assert.LessOrEqual(t, exposure, 3.0)
	assert.Regexp(t, `(?s)ImageNet.*paho`, string(testkit.Read(t, root+"/usr/share/doc/edged/copyright")))
	assert.Regexp(t, `(?s)edged flash.*\\-\\-rootfs`, testkit.Run(t, nil, "zcat", root+"/usr/share/man/man1/edged.1.gz").Stdout.String())
	for typed, offered := range map[string]string{"fl": "flash", "model un": "undo", "flash a.img --ro": "--rootfs", "flash a": "", "tri": ""} {
		completed := testkit.Run(t, nil, "bash", "-c", `. "$0"; COMP_WORDS=(edged $1) COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _edged; echo -n "${COMPREPLY[*]}"`,
			root+"/usr/share/bash-completion/completions/edged", typed)
		assert.Equal(t, offered, completed.Stdout.String(), typed)
	}
}
