//go:build device

package device

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"edged/internal/testkit"
	"edged/internal/testkit/images"
)

func TestAFlashedArmImagePublishesTheRightLabel(t *testing.T) {
	for _, layout := range []images.Layout{images.Jetson, images.Pi} {
		t.Run(layout.Name, func(t *testing.T) {
			image := images.Make(t, layout, root(t, "arm64"), 20)
			b := flash(t, "arm64", layout, image, makeDeb(t, image, "1"), "EDGED_SOURCE=/srv/view.jpg\nEDGED_BROKER_USERNAME=me\nEDGED_BROKER_PASSWORD=p@ss$word",
				"--device=gate", "--add", testkit.Sample(t, "space_shuttle.jpg")+":/srv/view.jpg")
			testkit.Mosquitto(t, b.broker, "me", "p@ss$word")
			subscriber := testkit.Subscribe(t, b.broker, "edged/#", "-u", "me", "-P", "p@ss$word")
			g := b.powerOn(t)
			g.awaitReady()
			awaitPayload(t, subscriber, "edged/gate/main/all/label", "space shuttle")
			assert.Equal(t, "aarch64", g.run("uname -m"))
			g.isSandboxed()
			t.Log(g.run("journalctl --no-pager -o short-monotonic -u edged"))
			g.isRestartedWhenStuck()
		})
	}
}
