package apt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"edged/internal/flash/rootfs"
	"edged/internal/flash/tool"
)

// configure takes the sources, pins and keys from the root, and the way to the network from this computer.
// It takes neither's apt.conf whole, since that may name commands to run.
func (a *Apt) configure(ctx context.Context, root *rootfs.Root, platform rootfs.Platform) error {
	network, err := tool.Run(ctx, "apt-config", "dump", "--no-empty", "Acquire::http", "Acquire::https", "Acquire::ForceIPv4",
		"Acquire::Retries", "Acquire::Check-Date", "Acquire::Check-Valid-Until")
	if err != nil {
		return err
	}
	settings := fmt.Sprintf(`Dir "%[1]s/root"; Dir::Cache "%[1]s"; Dir::State "%[1]s"; Dir::State::status "%[1]s/status"; Dir::Log "%[1]s";
		APT::Architecture "%[2]s"; APT::Architectures "%[2]s"; APT::Sandbox::User "root"; Acquire::Languages "none";
		APT::Get::Never-Include-Phased-Updates "true"; Debug::NoLocking "true";
		`, a.dir, platform.Architecture)
	if err := errors.Join(
		os.WriteFile(filepath.Join(a.dir, "apt.conf"), []byte(settings+network), 0o600),
		os.WriteFile(filepath.Join(a.dir, "status"), nil, 0o600),
		os.RemoveAll(a.copyOf("/")),
		os.MkdirAll(a.copyOf("/etc/apt/apt.conf.d"), 0o700),
	); err != nil {
		return err
	}
	for _, name := range []string{"sources.list", "preferences", "trusted.gpg", "auth.conf"} {
		parts, err := root.List("/etc/apt/" + name + ".d")
		err = errors.Join(err, os.MkdirAll(a.copyOf("/etc/apt/"+name+".d"), 0o700))
		for _, file := range append(parts, "/etc/apt/"+name) {
			err = errors.Join(err, a.copyOut(root, file))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *Apt) copyOf(path string) string {
	return filepath.Join(a.dir, "root", filepath.Join("/", path))
}

var (
	// mention is where a source names files of its own system: keyrings, or a list of mirrors.
	mention = regexp.MustCompile(`(?im)signed-by=[^\s\]]+|^signed-by:[ \t]*/.*|mirror\+file:\S+`)
	path    = regexp.MustCompile(`/[^\s,]+`)
)

// copyOut copies a file, if it is there, and those that it mentions.
func (a *Apt) copyOut(root *rootfs.Root, file string) error {
	content, err := root.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if strings.HasPrefix(file, "/etc/apt/sources.list") {
		content = mention.ReplaceAllFunc(content, func(option []byte) []byte {
			return path.ReplaceAllFunc(option, func(named []byte) []byte {
				if !strings.HasPrefix(string(named), "/etc/apt/sources.list") {
					err = errors.Join(err, a.copyOut(root, string(named)))
				}
				return []byte(a.copyOf(string(named)))
			})
		})
	}
	return errors.Join(err, os.MkdirAll(filepath.Dir(a.copyOf(file)), 0o700), os.WriteFile(a.copyOf(file), content, 0o600))
}

// localPath takes a quoted file: address.
func localPath(quoted string) string {
	path, _ := url.PathUnescape(strings.TrimPrefix(strings.Trim(quoted, "'"), "file:")) // apt has escaped it.
	return filepath.Clean(path)
}
