package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/schollz/progressbar/v3"

	"edged/internal/config"
	"edged/internal/flash"
	"edged/internal/text"
)

type flashCommand struct {
	Image      string           `arg:""     help:"A Jetson's or Raspberry Pi's image: plain, xz, zip, gzip, zstd or bzip2. It is not changed." optional:""`
	Output     string           `help:"The image to write, or a card such as /dev/sdX." placeholder:"OUT" short:"o"`
	Rootfs     string           `help:"Change this root file system, such as Linux_for_Tegra/rootfs, in place of an image." placeholder:"DIR"`
	Package    string           `help:"edged's package for the image, from make deb TARGET=IMAGE." placeholder:"DEB" required:""`
	EnvFile    string           `help:"The device's settings. Paths in it are the device's. Default: the sample." placeholder:"FILE"`
	Device     config.Name      `help:"The device's name. Default: one from its hardware, so that one image serves many." placeholder:"NAME"`
	Zones      string           `help:"The device's zones.yaml. Models that it names are taken from beside it." placeholder:"FILE"`
	Add        []flash.Addition `help:"A further file or folder, such as a model or certificate. May be repeated." placeholder:"SRC:DEST" sep:"none"`
	NTP        flash.Host       `help:"The time server, for a network with no internet." placeholder:"HOST"`
	SkipWizard bool             `help:"Boot a Jetson past NVIDIA's setup wizard. It then has no login."`
	Yes        bool             `help:"Erase the card without asking."`
}

func (c flashCommand) Run(ctx context.Context) (err error) {
	options := flash.Options{
		Package: c.Package, EnvFile: c.EnvFile, Zones: c.Zones, Name: c.Device, Add: c.Add, NTP: c.NTP, SkipWizard: c.SkipWizard,
		Log:     newLogger(),
		Confirm: func(card []string) error { return c.confirm(ctx, card) },
		Progress: func(what string, total int64) io.WriteCloser {
			return progress(what, max(total, 1), progressbar.OptionShowBytes(true))
		},
	}
	switch {
	case c.Rootfs != "" && c.Image+c.Output == "":
		err = options.Folder(ctx, c.Rootfs)
	case c.Rootfs == "" && c.Image != "" && c.Output != "":
		err = options.Image(ctx, c.Image, c.Output)
	default:
		return usageError{errors.New("name either IMAGE and -o OUT, or --rootfs DIR (see --help)")}
	}
	if errors.As(err, new(flash.Invalid)) {
		return usageError{err}
	}
	if err == nil {
		_, err = fmt.Printf("%s is written and verified. Its first boot installs edged, which takes some minutes.\n", c.Rootfs+c.Output)
	}
	return err
}

func (c flashCommand) confirm(ctx context.Context, card []string) error {
	for _, line := range card {
		fmt.Fprintln(os.Stderr, text.Printable(line))
	}
	if c.Yes {
		return nil
	}
	fmt.Fprintf(os.Stderr, "Erase everything on %s? Type yes: ", c.Output)
	answers := make(chan string, 1)
	go func() { // Not waited for: a read from a terminal cannot be cancelled.
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.TrimSpace(answer)
	}()
	select {
	case answer := <-answers:
		if strings.EqualFold(answer, "yes") {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("the card was left as it is: answer yes, or pass --yes")
}
