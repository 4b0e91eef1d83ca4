// Command edged classifies what cameras see and publishes the labels over MQTT.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"edged/internal/text"
	"edged/systemd"
)

type commands struct {
	Run        runCommand        `cmd:"" help:"Watch the cameras and publish their labels."`
	Check      checkCommand      `cmd:"" help:"Try the settings, zones, models, cameras and broker, and name each fault."`
	Status     statusCommand     `cmd:"" help:"Ask the running daemon how it is doing."`
	Listen     listenCommand     `cmd:"" help:"Print labels from the broker, for one device or a fleet."`
	Classify   classifyCommand   `cmd:"" help:"Classify photos, folders and videos."`
	Quantize   quantizeCommand   `cmd:"" help:"Turn full-precision weights into one int8 .tflite model."`
	Teach      teachCommand      `cmd:"" help:"Make a model of your own classes from a folder of photos for each."`
	Eval       evalCommand       `cmd:"" help:"Measure a model's accuracy, or its agreement with another."`
	Inspect    inspectCommand    `cmd:"" help:"Show a model's recipe, classes and operations, and where it can run."`
	Bench      benchCommand      `cmd:"" help:"Measure a model's load time, latency and memory on each accelerator."`
	Model      modelCommands     `cmd:"" help:"Swap a zone's model in the running daemon, or prepare someone else's."`
	Flash      flashCommand      `cmd:"" help:"Make an OS image, or a card, that boots into edged."`
	Manual     manualCommand     `cmd:"" hidden:""`
	Completion completionCommand `cmd:"" hidden:""`
	Trial      trialCommand      `cmd:"" hidden:""`
	GPU        gpuCommand        `cmd:"" hidden:""`
}

// usageError marks wrong usage or settings, which trying again cannot mend.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func main() {
	err := execute(os.Args[1:])
	if err == nil {
		return
	}
	printError(err)
	if errors.As(err, new(usageError)) {
		os.Exit(2)
	}
	os.Exit(1)
}

func printError(err error) { fmt.Fprintln(systemd.Stderr(), "edged:", text.Printable(err.Error())) }

func execute(arguments []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal kills.

	parser := kong.Must(&commands{}, kong.Name("edged"), kong.BindTo(ctx, (*context.Context)(nil)),
		kong.Description("Tells an MQTT broker what a camera sees. Settings are EDGED_ variables: see docs/settings.md."))
	if len(arguments) == 0 {
		arguments = []string{"--help"}
	}
	command, err := parser.Parse(arguments)
	if err != nil {
		return usageError{fmt.Errorf("%w (see --help)", err)}
	}
	if err = command.Run(); err != nil && ctx.Err() != nil {
		return errors.New("interrupted")
	}
	return err
}
