package e2e

import (
	"context"
	"fmt"
	"image"
	"image/draw"
	"image/jpeg"
	"net/url"
	"os"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/google/renameio/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"edged/internal/testkit"
)

// browser is a tab of real Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T, address string) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testkit.Chromium(t)), chromedp.WindowSize(1280, 1400),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate(address)))
	b := browser{t, ctx}
	evaluate[int](b, `window.faults = [];
		for (const kind of ['error', 'unhandledrejection', 'securitypolicyviolation']) addEventListener(kind, (e) => faults.push(kind + (e.message ?? e.reason ?? e.blockedURI)));
		0`)
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testkit.Patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

func evaluate[T any](b browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	require.NoError(b.t, err, expression)
	return value
}

func (b browser) until(expression string) {
	b.t.Helper()
	testkit.Until(b.t, expression, func() bool { return evaluate[bool](b, "Boolean("+expression+")") })
}

func (b browser) awaitText(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q)?.textContent.includes(%q)", selector, text))
}

// at returns a point of an element, which it brings into sight, from fractions of its sides.
func (b browser) at(selector string, x, y float64) (float64, float64) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q)?.matches(':not(:disabled)') && document.querySelector(%[1]q).offsetWidth", selector))
	box := evaluate[[4]float64](b, fmt.Sprintf(`{ const e = document.querySelector(%q); e.scrollIntoView({block: 'nearest'});
		const r = e.getBoundingClientRect(); [r.left, r.top, r.width, r.height] }`, selector))
	return box[0] + x*box[2], box[1] + y*box[3]
}

func (b browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.at(selector, 0.5, 0.5)))
}

// drag goes between two points of the camera's picture.
func (b browser) drag(fromX, fromY, toX, toY float64) {
	b.t.Helper()
	fromX, fromY = b.at(".stage", fromX, fromY)
	toX, toY = b.at(".stage", toX, toY)
	b.do(chromedp.MouseEvent(chromedp.MousePressed, fromX, fromY, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(chromedp.MouseMoved, toX, toY, chromedp.ButtonLeft),
		chromedp.MouseEvent(chromedp.MouseReleased, toX, toY, chromedp.ButtonLeft, chromedp.ClickCount(1)))
}

// showOnRight has the camera show a photo, shifted a little, beside a black half.
func (d *device) showOnRight(photo string, shift int) {
	file, err := os.Open(testkit.FFmpeg(d.t, "part.jpg", "-i", photo, "-vf", "scale=360:400"))
	require.NoError(d.t, err)
	defer file.Close()
	part, err := jpeg.Decode(file)
	require.NoError(d.t, err)
	view := image.NewRGBA(image.Rect(0, 0, 640, 360))
	draw.Draw(view, image.Rect(320, 0, 640, 360), part, image.Pt(shift, shift), draw.Src)
	pending, err := renameio.NewPendingFile(d.photo)
	require.NoError(d.t, err)
	require.NoError(d.t, jpeg.Encode(pending, view, nil))
	require.NoError(d.t, pending.CloseAtomicallyReplace())
}

func TestTeachingAZoneInABrowser(t *testing.T) {
	t.Parallel()
	const markup, pad = `<img src=x onerror=faults.push(1)> & "co"?#%`, "edged/test/main/launch_pad/label"
	photos := map[string]string{"shuttle": shuttle(t), markup: testkit.Sample(t, "face.jpg")}
	d := newDevice(t, "EDGED_MODEL=", "EDGED_LISTEN_PASSWORD="+password)
	d.write("zones.yaml", "# Typed by hand.\n")
	d.showOnRight(shuttle(t), 0)
	subscriber := d.withBroker()
	d.run()
	testkit.AwaitListener(t, d.page)
	b := openBrowser(t, (&url.URL{Scheme: "http", User: url.UserPassword("edged", password), Host: d.page}).String())
	b.until("document.querySelector('.stage img')?.naturalWidth == 640")

	b.click(".draw")
	b.drag(0.3, 0.1, 0.7, 0.9)
	b.until("document.querySelector('dialog').open")
	b.do(chromedp.KeyEvent("Launch pad\r"))
	b.awaitText("#zone-title", "Launch pad")
	b.drag(0.5, 0.5, 0.75, 0.5)
	b.awaitText("#toast", "moved")
	assert.Regexp(t, `(?s)^# Typed by hand.*name: launch_pad.*box: \[0.5[45]\d*, 0.(1|09)\d*, 0.(4|39)\d*, 0.(8|79)\d*\]`, string(testkit.Read(t, d.state+"/zones.yaml")))
	assert.Equal(t, pad, evaluate[string](b, "document.querySelector('#topic').value"))

	for i, name := range []string{markup, "shuttle"} {
		class := fmt.Sprintf(".class:nth-child(%d)", i+1)
		b.click("#new-class input")
		b.do(chromedp.KeyEvent(name + "\r"))
		b.awaitText(class+" strong", name)
		for n := range 5 {
			d.showOnRight(photos[name], 8*n)
			b.click(class + " .add")
			b.awaitText(class+" .count", fmt.Sprint(n+1))
		}
		b.until(fmt.Sprintf("document.querySelector('%s .thumb img').naturalWidth", class))
	}
	b.click(".class .thumb")
	b.click("dialog .danger")
	b.awaitText(".class .count", "4")

	b.click("#teach")
	b.awaitText("#report", "The new model is live")
	subscriber.Await(pad, "shuttle")
	d.showOnRight(photos[markup], 12)
	subscriber.Await(pad, markup)
	b.awaitText(".zone .label", markup)
	b.awaitText("#timeline li", markup)
	b.until("document.querySelector('#timeline img').naturalWidth")

	// What is unlike any example is unknown, and lands in the tray.
	d.showOnRight(testkit.Sample(t, "circles.jpg"), 0)
	subscriber.Await(pad, "unknown")
	b.click("#tray .row button")
	b.awaitText(".class .count", "5")

	b.click("#undo")
	b.click("dialog .primary")
	b.awaitText("#model", "resnet18")
	b.click("#delete-zone")
	b.click("dialog .danger")
	subscriber.Await(pad, "(null)")
	assert.Empty(t, evaluate[[]string](b, "faults"))
	assert.Empty(t, evaluate[[]string](b, "performance.getEntriesByType('resource').map((r) => r.name).filter((name) => new URL(name).host != location.host)"))
}
