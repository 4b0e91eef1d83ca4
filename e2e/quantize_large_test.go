//go:build large

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

func TestLargeResNet50AgreesWithFloat(t *testing.T) {
	const name = "timm/resnet50.a1_in1k"
	float, _ := quantized(t, name, "--precision", "fp32")
	calibrated, _ := quantized(t, name, "--calibrate", testkit.Shared(t, "data/calibration"))
	assert.GreaterOrEqual(t, agreement(t, validated(t, calibrated), validated(t, float)), 0.98)
}

func TestLargeVGG16StaysUnder2GB(t *testing.T) {
	for _, precision := range []string{"int8", "fp16", "fp32"} {
		_, p := quantized(t, testkit.Path(t, "build/networks/timm/vgg16.tv_in1k"), "--precision", precision)
		t.Logf("%s: %d MB", precision, p.PeakMemory()/1e6)
		assert.Less(t, p.PeakMemory(), int64(2e9), precision)
	}
}

func TestLargeFoldersTakeNoMoreMemory(t *testing.T) {
	peak := func(photos int) int64 {
		dir, photo := t.TempDir(), shuttle(t)
		for i := range photos {
			require.NoError(t, os.Symlink(photo, filepath.Join(dir, fmt.Sprint(i, ".jpg"))))
		}
		_, p := quantized(t, testkit.Path(t, "quantize/testdata/small/timm"), "--size", "224", "--calibrate", dir)
		t.Logf("%d photos: %d MB", photos, p.PeakMemory()/1e6)
		return p.PeakMemory()
	}
	// Keeping the 900 further photos would take 135 MB.
	assert.Less(t, peak(1000), peak(100)+20e6)
}
