// Package firstboot leaves in a root what installs edged when that boots. Packages' scripts must run on the device,
// and the service's user, who owns some of the files, is not there before they have.
package firstboot

import (
	_ "embed"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"edged/internal/flash/rootfs"
)

const (
	folder = "/var/lib/edged-install"
	unit   = "/etc/systemd/system/edged-install.service"
)

var (
	//go:embed install
	script []byte
	//go:embed edged-install.service
	service []byte
)

// Prepare puts packages and files into a root, in place of what an earlier call left. scratch is a private folder.
func Prepare(root *rootfs.Root, scratch string, packages []string, files []File) error {
	earlier, err := root.List(folder)
	if err != nil {
		return err
	}
	for _, file := range packages {
		name := path.Join(folder, filepath.Base(file))
		earlier = slices.DeleteFunc(earlier, func(other string) bool { return other == name })
		if err := root.Put(name, file, 0o644); err != nil {
			return err
		}
	}
	archive, err := pack(scratch, files)
	if err != nil {
		return err
	}
	if err := root.Put(folder+"/files.tar", archive, 0o600); err != nil {
		return err
	}
	for name, content := range map[string][]byte{folder + "/install": script, unit: service} {
		file := filepath.Join(scratch, path.Base(name))
		if err := os.WriteFile(file, content, 0o600); err != nil {
			return err
		}
		if err := root.Put(name, file, 0o644); err != nil {
			return err
		}
	}
	for _, name := range slices.DeleteFunc(earlier, func(name string) bool { return !strings.HasSuffix(name, ".deb") }) {
		if err := root.Remove(name); err != nil {
			return err
		}
	}
	return root.Link("/etc/systemd/system/multi-user.target.wants/"+path.Base(unit), unit)
}
