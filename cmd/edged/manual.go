package main

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

// manualCommand prints the man page, for the package.
type manualCommand struct{}

const manualEnd = `.SH FILES
.TP
.I /etc/edged/edged.env
The settings. /usr/share/edged/edged.env shows each with its default.
.TP
.I /boot/firmware/edged.env
On a Raspberry Pi, settings that win over those.
.TP
.I /var/lib/edged
The service's zones.yaml, examples, models and outbox.
.SH EXIT STATUS
0 for success, 1 for a failure, 2 for wrong usage or settings.
.SH SEE ALSO
The manual in /usr/share/doc/edged.
`

func (manualCommand) Run(parsed *kong.Context) error {
	escape := strings.NewReplacer(`\`, `\e`, "-", `\-`).Replace
	page := ".TH EDGED 1\n.SH NAME\nedged \\- tell an MQTT broker what a camera sees\n" +
		".SH SYNOPSIS\n.B edged\n.I command\n[flags] [arguments]\n.SH COMMANDS\n"
	var commands strings.Builder
	for _, command := range parsed.Model.Leaves(true) {
		fmt.Fprintf(&commands, ".SS edged %s\n\\&%s\n", escape(command.Summary()), escape(command.Help))
		for _, argument := range command.Positional {
			fmt.Fprintf(&commands, ".TP\n.I %s\n\\&%s\n", escape(argument.Summary()), escape(argument.Help))
		}
		for _, flag := range shownFlags(command) {
			fmt.Fprintf(&commands, ".TP\n.B %s\n\\&%s\n", escape(flag.String()), escape(flag.Help))
		}
	}
	_, err := fmt.Print(page, commands.String(), manualEnd)
	return err
}

func shownFlags(command *kong.Node) (flags []*kong.Flag) {
	for _, flag := range command.Flags {
		if !flag.Hidden {
			flags = append(flags, flag)
		}
	}
	return flags
}
