// Package images makes disk images that are laid out as vendors' are.
package images

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

// Layout has a small partition from 1 MiB on, and the root after it.
type Layout struct {
	Name string
	// Table is for sfdisk.
	Table string
	// Root is the root partition's number.
	Root int
}

const rootStart = 9 << 20

// The vendors' layouts. A Jetson's first partition lies last.
var (
	Jetson = Layout{"jetson", "label: gpt\np1: start=9MiB, name=APP\np2: start=1MiB, size=8MiB, name=A_kernel\n", 1}
	Pi     = Layout{"pi", "label: dos\nstart=1MiB, size=8MiB, type=c\nstart=9MiB, type=83\n", 2}
)

// Make returns an image whose root holds a folder's files, and has so many MiB to spare, roughly.
func Make(t testing.TB, layout Layout, root string, spare int) string {
	t.Helper()
	used, err := strconv.Atoi(strings.Fields(testkit.Run(t, nil, "du", "-sm", root).Stdout.String())[0])
	require.NoError(t, err)
	size := used + used/8 + spare
	image := testkit.Write(t, layout.Name+".img", nil)
	require.NoError(t, os.Truncate(image, rootStart+int64(size+2)<<20))
	testkit.Run(t, nil, "sh", "-c", `printf %s "$0" | sfdisk --quiet "$1"`, layout.Table, image)
	testkit.Run(t, nil, "mkfs.vfat", "-F12", "-s8", "--offset=2048", image, "8192")
	testkit.Run(t, nil, "mkfs.ext4", "-qF", "-b", "4096", "-E", fmt.Sprint("nodiscard,offset=", rootStart), "-d", root, image, fmt.Sprint(size, "M"))
	return image
}

// Root names an image's root for e2fsprogs.
func Root(image string) string { return fmt.Sprint(image, "?offset=", rootStart) }

// Boot names an image's FAT partition for mtools.
func Boot(image string) string { return image + "@@1M" }

// Extract returns a folder with the files of an image's root.
func Extract(t testing.TB, image string) string {
	t.Helper()
	dir := t.TempDir()
	testkit.Run(t, nil, "debugfs", "-R", "rdump / "+dir, Root(image))
	require.DirExists(t, filepath.Join(dir, "etc"))
	return dir
}
