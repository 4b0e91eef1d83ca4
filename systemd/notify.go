// Package systemd has edged's unit and sample settings, and tells systemd how the daemon is doing.
package systemd

import "github.com/coreos/go-systemd/v22/daemon"

// Ready reports that the daemon has started. Outside systemd it does nothing.
func Ready(status string) error {
	_, err := daemon.SdNotify(false, daemon.SdNotifyReady+"\nSTATUS="+status)
	return err
}
