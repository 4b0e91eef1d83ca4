// Command packaging builds edged's Debian package into dist. `make deb` runs it, in a built checkout.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"edged/internal/flash/rootfs"
	"edged/internal/flash/tool"
)

type build struct {
	Nfpm    string `help:"The program." required:""`
	Target  string `help:"An image or a root file system. Default: this system."`
	Version string `help:"Default: from git."`
	Headers string `help:"The packages that the worker is built with."`
	Linker  string `help:"The flags that the worker is linked with."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	syscall.Umask(0o022)
	var b build
	parsed := kong.Parse(&b, kong.Name("make deb"))
	parsed.FatalIfErrorf(b.run(ctx))
}

func (b build) run(ctx context.Context) error {
	stage, err := os.MkdirTemp("build", "stage")
	if err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	// built has bin and lib, and sysroot the libraries that they are linked with.
	built, sysroot := ".", "/"
	if b.Target != "" {
		if built, sysroot, err = b.crossCompile(ctx); err != nil {
			return err
		}
	}
	system, err := rootfs.InFolder(sysroot).System()
	if err != nil {
		return err
	}
	if err := stageFiles(ctx, stage, built); err != nil {
		return err
	}
	libraries, err := dependencies(stage, sysroot, system)
	if err != nil {
		return err
	}
	version := cmp.Or(b.Version, gitVersion(ctx))
	if !regexp.MustCompile(`^\d[a-zA-Z0-9.+~]*$`).MatchString(version) {
		return fmt.Errorf("%q is not a version: use one such as VERSION=1.2.0", version)
	}
	nfpm, _ := filepath.Abs(b.Nfpm) // Fails only in a folder that was deleted.
	command := tool.Command(ctx, nfpm, "package", "--packager=deb", "--target=edged.deb")
	command.Dir, command.Env = stage, append(command.Env, "VERSION="+version, "ARCHITECTURE="+system.Architecture,
		"DISTRIBUTION="+system.Distribution, "LIBRARIES="+strings.Join(libraries, ", "))
	if _, err := tool.Output(command); err != nil {
		return err
	}
	name := fmt.Sprintf("dist/edged_%s_%s_%s.deb", version, system.Distribution, system.Architecture)
	if err := cmp.Or(os.MkdirAll("dist", 0o755), os.Rename(filepath.Join(stage, "edged.deb"), name)); err != nil {
		return err
	}
	_, err = fmt.Println(name)
	return err
}

// gitVersion rises with each commit: 1.2.0 at the tag v1.2.0, then 1.2.0+3.gabcdef0.
func gitVersion(ctx context.Context) string {
	described, err := tool.Run(ctx, "git", "describe", "--tags", "--match=v[0-9]*")
	if err != nil {
		count, _ := tool.Run(ctx, "git", "rev-list", "--count", "HEAD") // A checkout need not be git's.
		described = "0.0." + cmp.Or(count, "0")
	}
	described = regexp.MustCompile(`-(\d+)-g`).ReplaceAllString(strings.TrimSpace(described), "+$1.g")
	return strings.ReplaceAll(strings.TrimPrefix(described, "v"), "-", "~")
}

// show runs a command whose output is for the person who waits.
func show(ctx context.Context, env []string, program string, arguments ...string) error {
	command := exec.CommandContext(ctx, program, arguments...)
	command.Env, command.Stdout, command.Stderr = append(os.Environ(), env...), os.Stderr, os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s: %w", program, err)
	}
	return nil
}
