package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"edged/camera"
	"edged/infer"
	"edged/infer/litert"
	"edged/internal/config"
	"edged/internal/layout"
	"edged/internal/store"
	"edged/publish"
	"edged/systemd"
)

const defaultEnvFile = systemd.EnvFile

// envFileFlag is for the commands that talk to a camera or a broker.
type envFileFlag struct {
	EnvFile string `help:"Settings file; the environment wins. Default: /etc/edged/edged.env, if it exists." placeholder:"FILE"`
}

func (f envFileFlag) path() string {
	if _, err := os.Stat(defaultEnvFile); errors.Is(err, fs.ErrNotExist) {
		return f.EnvFile
	}
	return cmp.Or(f.EnvFile, defaultEnvFile)
}

// bootEnvFile returns the file that amends the service's settings, if those are in use and there is one.
func bootEnvFile(envFile string) string {
	if envFile != defaultEnvFile {
		return ""
	}
	info, err := os.Stat(systemd.BootEnvFile)
	if err != nil {
		if _, err := os.Stat(systemd.BootEnvFile + ".txt"); err == nil {
			newLogger().Warn("this file is not read: rename it to edged.env", "file", systemd.BootEnvFile+".txt")
		}
		return ""
	}
	if secrets := config.SecretsIn(systemd.BootEnvFile); len(secrets) > 0 && info.Mode()&0o004 != 0 {
		newLogger().Warn("every user of this device can read these passwords: move them to "+envFile, "file", systemd.BootEnvFile, "settings", secrets)
	}
	return systemd.BootEnvFile
}

// modelFlag is for the commands that run a model on files.
type modelFlag struct {
	Model string `help:"The .tflite model. Default: EDGED_MODEL, else the installed ResNet-18." placeholder:"FILE" short:"m"`
}

// hintFlags tell what someone else's model does not say of itself.
type hintFlags struct {
	Labels     string           `help:"For a model that edged did not write: its class names, one on each line." placeholder:"FILE"`
	InputRange infer.InputRange `help:"For such a model: what it takes for black and white, such as --input-range=-1..1, or imagenet." placeholder:"RANGE"`
}

// setup is what every command starts from.
type setup struct {
	config.Settings
	engine infer.Engine
	worker camera.Worker
	log    *slog.Logger
}

func newSetup(envFile string) (setup, error) {
	settings, err := config.Load(envFile, bootEnvFile(envFile))
	if err != nil {
		return setup{}, usageError{err}
	}
	prefix, err := layout.OfProgram()
	settings.Model = cmp.Or(settings.Model, prefix.Model())
	litert.Mute()
	s := setup{Settings: settings, worker: camera.Worker(prefix.Worker()), log: newLogger()}
	s.engine = infer.Engine{RuntimeDir: prefix.Runtime(), Accelerator: s.Accelerator, Threads: int(s.Threads), Child: trialChild, GPUChild: gpuChild}
	if s.Accelerator == infer.Auto {
		s.engine.OnGiveWay = s.logGiveWay
	}
	return s, err
}

func (s setup) logGiveWay(model string, failure error) {
	s.log.Error("the GPU gives way to the CPU", "model", model, "cause", failure)
}

// quiet returns the setup without its log.
func (s setup) quiet() setup {
	s.log = slog.New(slog.DiscardHandler)
	return s
}

// identity returns the device's topics, and what tells its hardware from a clone's.
func (s setup) identity() (topics publish.Topics, hardware string, err error) {
	name, err := config.DeviceName(os.DirFS("/"))
	if err != nil && s.Device == "" {
		return topics, "", usageError{err}
	}
	return publish.Topics{Prefix: string(s.TopicPrefix), Device: string(cmp.Or(s.Device, name))}, string(name), nil
}

func (s setup) stateDir() store.Dir {
	home, _ := os.UserHomeDir()
	ofUser := filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(cmp.Or(home, "/"), ".local/state")), "edged")
	dir, _ := filepath.Abs(cmp.Or(s.StateDir, os.Getenv("STATE_DIRECTORY"), ofUser)) // Fails only in a folder that was deleted.
	return store.Dir(dir)
}

// newLogger leaves the time to the journal, or to the person who is watching.
func newLogger() *slog.Logger {
	return slog.New(slog.NewTextHandler(systemd.Stderr(), &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}))
}

// modelOr returns the model that is named, or else the one in the settings, with the hints for it.
func (s setup) modelOr(path string, flags hintFlags) (string, infer.Hints) {
	var set infer.Hints
	if path == "" {
		path, set = s.ModelFor("")
	}
	return path, infer.Hints{Labels: cmp.Or(flags.Labels, set.Labels), Range: cmp.Or(flags.InputRange, set.Range)}
}

// place opens a model as modelOr names it, and says where it will run.
func (s setup) place(ctx context.Context, path string, flags hintFlags) (*infer.Placed, error) {
	path, hints := s.modelOr(path, flags)
	model, err := s.engine.Place(ctx, path, hints)
	if err == nil {
		model.Log(s.log)
	}
	return model, err
}

// progress returns a bar, which shows only on a terminal.
func progress(description string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetDescription(description), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetWidth(25),
		progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
	)...)
}
