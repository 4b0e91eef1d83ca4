// Package testkit finds what tests need, and runs real peers and programs for them.
package testkit

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"edged/internal/layout"
)

// Path returns a path in the checkout.
func Path(t testing.TB, elements ...string) string {
	t.Helper()
	dir, err := os.Getwd()
	require.NoError(t, err)
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return filepath.Join(append([]string{dir}, elements...)...)
}

// Built returns the checkout, in which `make test` has built the programs and the model.
func Built(t testing.TB) layout.Prefix {
	t.Helper()
	return built(t, Path(t))
}

// Raced is like Built, with programs that have the race detector.
func Raced(t testing.TB) layout.Prefix {
	t.Helper()
	return built(t, Path(t, "build", "race"))
}

func built(t testing.TB, dir string) layout.Prefix {
	t.Helper()
	require.FileExists(t, layout.Prefix(dir).Model(), "run `make test` first")
	return layout.Prefix(dir)
}

// need skips the test if something that is not in every checkout is missing. In CI it fails instead.
func need(t testing.TB, err error) {
	t.Helper()
	if err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	require.NoError(t, err)
}

// Shared returns a path in the folder of data sets and baselines that lies beside the checkout.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := Path(t, "..", "shared", name)
	_, err := os.Stat(path)
	need(t, err)
	return path
}

// Sample returns one of the pictures that come with GoCV.
func Sample(t testing.TB, name string) string {
	t.Helper()
	dir, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "gocv.io/x/gocv").Output()
	require.NoError(t, err)
	return filepath.Join(strings.TrimSpace(string(dir)), "images", name)
}

// Lavapipe returns the variables that make Mesa's software renderer the only GPU.
func Lavapipe(t testing.TB) []string {
	t.Helper()
	drivers, _ := filepath.Glob(Path(t, "build/tools/share/vulkan/icd.d/lvp_icd*.json"))
	if len(drivers) == 0 {
		need(t, errors.New("lavapipe is not installed: run `make test-tools`"))
	}
	return []string{"VK_DRIVER_FILES=" + drivers[0], "VK_ICD_FILENAMES=" + drivers[0]}
}

// NoGPU has the variables that hide every GPU.
var NoGPU = []string{"VK_DRIVER_FILES=/dev/null", "VK_ICD_FILENAMES=/dev/null"}

// Write creates a file in a new folder, and returns its path.
func Write(t testing.TB, name string, data []byte) string {
	t.Helper()
	return WriteIn(t, t.TempDir(), name, data)
}

// WriteIn creates a file, and the folders above it, and returns its path.
func WriteIn(t testing.TB, dir, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o750))
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// Read returns a file's content.
func Read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// PrivateMounts returns the start of a command that may mount file systems, which only it sees.
func PrivateMounts(t testing.TB) []string {
	t.Helper()
	command := []string{"unshare", "--map-root-user", "--mount"}
	need(t, exec.CommandContext(t.Context(), command[0], append(command[1:], "true")...).Run())
	return command
}

// Chromium returns the browser's path.
func Chromium(t testing.TB) string {
	t.Helper()
	path, err := exec.LookPath("chromium")
	need(t, err)
	return path
}

// Python returns an interpreter that has Google's own package of LiteRT.
func Python(t testing.TB) string {
	t.Helper()
	path, err := exec.LookPath(Path(t, "build/python/bin/python"))
	need(t, err)
	return path
}

// Package builds edged's package for this system, and removes it when the test ends.
func Package(t testing.TB) string {
	t.Helper()
	programs, _ := filepath.Glob(Path(t, "build/nfpm-*/nfpm"))
	require.NotEmpty(t, programs, "run `make test` first")
	built := Run(t, nil, "go", "-C", Path(t), "run", "./packaging", "--nfpm", programs[len(programs)-1], "--version=0+test")
	deb := Path(t, strings.TrimSpace(built.Stdout.String()))
	t.Cleanup(func() { os.Remove(deb) })
	return deb
}
