// Package tool runs the distribution's own programs for disks and packages.
package tool

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// packages has those whose name is not their program's.
var packages = map[string]string{
	"sfdisk": "fdisk", "debugfs": "e2fsprogs", "e2fsck": "e2fsprogs", "resize2fs": "e2fsprogs", "lsblk": "util-linux",
	"xz": "xz-utils", "apt-get": "apt", "apt-config": "apt", "dpkg-deb": "dpkg",
}

// Command speaks English, since its output is parsed. It also looks in /usr/sbin, which users' PATH may lack.
func Command(ctx context.Context, program string, arguments ...string) *exec.Cmd {
	if path, err := exec.LookPath("/usr/sbin/" + program); err == nil {
		program = path
	}
	command := exec.CommandContext(ctx, program, arguments...)
	command.Env, command.WaitDelay = append(os.Environ(), "LC_ALL=C"), time.Second
	return command
}

// Output runs a command. Unless its output goes elsewhere, it is returned. An error has the command's last words.
func Output(command *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	if command.Stdout == nil {
		command.Stdout = &stdout
	}
	command.Stderr = io.MultiWriter(&stderr, cmp.Or(command.Stderr, io.Discard))
	err := command.Run()
	name := command.Path[strings.LastIndex(command.Path, "/")+1:]
	if errors.Is(err, exec.ErrNotFound) {
		err = Missing{name}
	} else if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = fmt.Errorf("%s: %s (%w)", name, LastWords(cmp.Or(stderr.String(), stdout.String())), err)
	}
	return stdout.String(), err
}

// Run is Output for a command that needs no more than its arguments.
func Run(ctx context.Context, program string, arguments ...string) (string, error) {
	return Output(Command(ctx, program, arguments...))
}

// LastWords returns the end of an output, on one line.
func LastWords(output string) string {
	words := strings.Fields(output)
	return strings.Join(words[max(0, len(words)-60):], " ")
}

// Missing is the error for a program that is not installed.
type Missing struct{ Program string }

func (m Missing) Error() string {
	return fmt.Sprintf("%s is not installed: sudo apt install %s", m.Program, cmp.Or(packages[m.Program], m.Program))
}

// Need fails if one of the programs is missing.
func Need(ctx context.Context, programs ...string) error {
	for _, program := range programs {
		if Command(ctx, program).Err != nil {
			return Missing{program}
		}
	}
	return nil
}
