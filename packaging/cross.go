package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/schollz/progressbar/v3"

	"edged/internal/flash/disk"
	"edged/internal/flash/rootfs"
)

// machines are by dpkg's architecture, which is also Go's.
var machines = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}

// crossCompile uses clang, which takes the C and C++ libraries from the sysroot. A cross g++ would bring its own.
func (b build) crossCompile(ctx context.Context) (built, sysroot string, err error) {
	root, release, err := openTarget(ctx, b.Target)
	if err != nil {
		return "", "", fmt.Errorf("TARGET %s: %w", b.Target, err)
	}
	defer release()
	system, err := root.System()
	if err != nil {
		return "", "", fmt.Errorf("TARGET %s: %w", b.Target, err)
	}
	machine := machines[system.Architecture]
	if machine == "" {
		return "", "", fmt.Errorf("%s is for %s, and edged runs on arm64 and amd64: use a 64-bit image", b.Target, system.Architecture)
	}
	built, _ = filepath.Abs("build/cross/" + system.Distribution + "-" + system.Architecture) // Fails only in a folder that was deleted.
	if sysroot, err = makeSysroot(ctx, built, root, system.Platform, strings.Fields(b.Headers)); err != nil {
		return "", "", err
	}
	if _, missing := os.Stat(built + "/lib/edged/libLiteRt.so"); missing != nil || isNewer("scripts/fetch-runtime", built+"/lib/edged/libLiteRt.so") {
		if err := show(ctx, nil, "scripts/fetch-runtime", built+"/lib/edged", machine); err != nil {
			return "", "", err
		}
	}
	fmt.Fprintln(os.Stderr, "Building for", system.Platform)
	flags := fmt.Sprintf(" --target=%s-linux-gnu '--sysroot=%s'", machine, sysroot)
	env := []string{
		"GOARCH=" + system.Architecture, "CC=clang" + flags, "CXX=clang++" + flags,
		"CGO_LDFLAGS=-fuse-ld=lld -Wl,--as-needed", // It must precede the libraries, where Debian's gcc puts it and clang does not.
		"PKG_CONFIG_SYSROOT_DIR=" + sysroot, "PKG_CONFIG_PATH=",
		fmt.Sprintf("PKG_CONFIG_LIBDIR=%[1]s/usr/lib/pkgconfig:%[1]s/usr/lib/%[2]s-linux-gnu/pkgconfig:%[1]s/usr/share/pkgconfig", sysroot, machine),
	}
	if err := show(ctx, []string{env[0], "CGO_ENABLED=0"}, "go", "build", "-ldflags=-w", "-o", built+"/bin/", "./cmd/edged"); err != nil {
		return "", "", err
	}
	return built, sysroot, show(ctx, append(env, "CGO_ENABLED=1"), "go", "build", `-ldflags=-w -extldflags "`+b.Linker+`"`, "-o", built+"/bin/", "./cmd/edged-camera")
}

func isNewer(path, than string) bool {
	a, err := os.Stat(path)
	b, otherErr := os.Stat(than)
	return err == nil && otherErr == nil && a.ModTime().After(b.ModTime())
}

// openTarget only reads the target. A compressed image is unpacked into a file that goes with the release.
func openTarget(ctx context.Context, target string) (root *rootfs.Root, release func(), err error) {
	if info, err := os.Stat(target); err == nil && info.IsDir() {
		return rootfs.InFolder(target), func() {}, nil
	}
	source, err := disk.OpenSource(target)
	if err != nil {
		return nil, nil, err
	}
	file := source.File
	if source.IsPacked() {
		defer source.Close()
		if file, err = os.CreateTemp("build", "target"); err != nil {
			return nil, nil, err
		}
		if err = os.Remove(file.Name()); err == nil {
			err = source.CopyTo(ctx, file, func(_ string, total int64) io.WriteCloser { return progressbar.DefaultBytes(total, "Unpacking") })
		}
	}
	var image *disk.Image
	if err == nil {
		image, err = disk.Open(ctx, file)
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	return rootfs.InExt4(ctx, image.Root()), func() { file.Close() }, nil
}
