package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edged/internal/flash/apt"
	"edged/internal/flash/rootfs"
	"edged/internal/flash/tool"
)

// makeSysroot unpacks the target's own releases of the packages, with all that they need, and runs none of their
// scripts. The folder is named after those releases, since Go's cache sees only a header's path.
func makeSysroot(ctx context.Context, parent string, target *rootfs.Root, platform rootfs.Platform, packages []string) (string, error) {
	fmt.Fprintln(os.Stderr, "Fetching the headers and libraries of", platform)
	sources, err := apt.Open(ctx, target, platform)
	if err != nil {
		return "", err
	}
	defer sources.Close()
	// On JetPack, NVIDIA's libopencv-dev does not bring its libraries. Ubuntu's does, and they can lie beside NVIDIA's.
	if err := sources.Prefer("libopencv*", "Ubuntu"); err != nil {
		return "", err
	}
	files, err := sources.Fetch(ctx, nil, append(packages, "dpkg")...)
	if err != nil {
		return "", err
	}
	slices.Sort(files)
	dir := filepath.Join(parent, fmt.Sprintf("sysroot-%.6x", sha256.Sum256([]byte(strings.Join(files, " ")))))
	if _, err := os.Stat(dir + rootfs.StatusFile); err == nil {
		return dir, nil
	}
	earlier, _ := filepath.Glob(filepath.Join(parent, "sysroot-*")) // What is not found only takes room.
	for _, old := range earlier {
		err = errors.Join(err, os.RemoveAll(old))
	}
	release, releaseErr := target.ReadFile("/etc/os-release")
	for _, folder := range []string{"/etc", "/usr/lib", "/usr/lib64", infoDir} {
		err = errors.Join(err, os.MkdirAll(dir+folder, 0o755))
	}
	if err = errors.Join(err, releaseErr, os.Symlink("usr/lib", dir+"/lib"), os.Symlink("usr/lib64", dir+"/lib64")); err != nil {
		return "", err
	}
	var status strings.Builder
	for _, file := range files {
		control, err := unpack(ctx, file, dir)
		if err != nil {
			return "", err
		}
		status.WriteString("Status: install ok installed\n" + control + "\n")
	}
	if err := errors.Join(keepLinksInside(dir), os.WriteFile(dir+"/etc/os-release", release, 0o644)); err != nil {
		return "", err
	}
	return dir, os.WriteFile(dir+rootfs.StatusFile, []byte(status.String()), 0o644)
}

// unpack takes libraries and headers, and lists their files as dpkg would. It returns the package's paragraph.
func unpack(ctx context.Context, file, dir string) (string, error) {
	control, err := tool.Run(ctx, "dpkg-deb", "--field", file)
	name := rootfs.Field(control, "Package")
	if err != nil || !strings.Contains(name, "lib") && !strings.HasSuffix(name, "-dev") {
		return control, err
	}
	list, err := tool.Run(ctx, "bash", "-o", "pipefail", "-c",
		`dpkg-deb --fsys-tarfile "$0" | tar -xv -C "$1" --keep-directory-symlink --no-same-owner --exclude=./etc --exclude=./usr/share/doc | cut -c2-`, file, dir)
	if err != nil {
		return "", err
	}
	return control, os.WriteFile(filepath.Join(dir, infoDir, name+".list"), []byte(list), 0o644)
}

// keepLinksInside mends the absolute ones, which would lead to this computer's libraries.
func keepLinksInside(dir string) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if target, _ := os.Readlink(path); err == nil && filepath.IsAbs(target) {
			return errors.Join(os.Remove(path), os.Symlink(dir+target, path))
		}
		return err
	})
}
