// Package systemd has edged's unit and sample settings, and tells systemd how the daemon is doing.
package systemd

import (
	"bytes"
	"io"
	"os"
	"runtime/debug"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/coreos/go-systemd/v22/journal"
)

const (
	// StateDir is the unit's StateDirectory.
	StateDir = "/var/lib/edged"
	// EnvFile has the service's settings.
	EnvFile = "/etc/edged/edged.env"
	// BootEnvFile amends them. It is on a Raspberry Pi's boot partition, which any PC can write.
	BootEnvFile = "/boot/firmware/edged.env"
)

// CrashBySignal has a panic, or the watchdog's SIGABRT, end the process with that signal. Go would exit with
// status 2, which the unit takes for wrong settings, and does not restart.
func CrashBySignal() { debug.SetTraceback("crash") }

// Ready reports that the daemon has started. Outside systemd it does nothing, as does Progress.
func Ready(status string) error {
	_, err := daemon.SdNotify(false, daemon.SdNotifyReady+"\nSTATUS="+status)
	return err
}

// Progress feeds the watchdog, if the unit has one.
func Progress() {
	if interval, _ := daemon.SdWatchdogEnabled(false); interval > 0 {
		_, _ = daemon.SdNotify(false, daemon.SdNotifyWatchdog) // If it fails for long, the watchdog says so.
	}
}

// Stderr takes slog's text lines. If they go to the journal, it gives each its priority.
func Stderr() io.Writer {
	if isJournal, _ := journal.StderrIsJournalStream(); isJournal {
		return prioritized{}
	}
	return os.Stderr
}

type prioritized struct{}

func (prioritized) Write(line []byte) (int, error) {
	priority := "<6>"
	if bytes.HasPrefix(line, []byte("level=WARN")) {
		priority = "<4>"
	} else if !bytes.HasPrefix(line, []byte("level=INFO")) {
		priority = "<3>"
	}
	_, err := os.Stderr.Write(append([]byte(priority), line...))
	return len(line), err
}
