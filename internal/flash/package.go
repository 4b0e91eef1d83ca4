package flash

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"edged/internal/flash/rootfs"
	"edged/internal/flash/tool"
)

// debPackage is edged's own.
type debPackage struct {
	rootfs.Platform
	// file is a link with a name that apt takes for a file's.
	file     string
	contents *rootfs.Root
}

// openPackage unpacks it, which also shows that it is whole.
func openPackage(ctx context.Context, path, scratch string) (debPackage, error) {
	p, dir := debPackage{file: filepath.Join(scratch, "edged.deb")}, filepath.Join(scratch, "package")
	absolute, err := filepath.Abs(path)
	if _, missing := os.Stat(path); errors.Join(err, missing) != nil {
		return p, fmt.Errorf("--package: %w", errors.Join(err, missing))
	}
	control, err := tool.Run(ctx, "dpkg-deb", "--field", absolute)
	if err == nil {
		_, err = tool.Run(ctx, "dpkg-deb", "--extract", absolute, dir)
	}
	if err != nil {
		return p, fmt.Errorf("%s cannot be unpacked (%w): name a package from `make deb`", path, err)
	}
	p.Platform = rootfs.Platform{Distribution: rootfs.Field(control, "Edged-Distribution"), Architecture: rootfs.Field(control, "Architecture")}
	if rootfs.Field(control, "Package") != "edged" || p.Distribution == "" {
		return p, fmt.Errorf("%s is not edged's package: name one from `make deb`", path)
	}
	p.contents = rootfs.InFolder(dir)
	return p, os.Symlink(absolute, p.file)
}

// roomFor returns the bytes that packages take, both packed and installed.
func roomFor(ctx context.Context, packages []string) (packed, installed int64, err error) {
	for _, file := range packages {
		info, err := os.Stat(file)
		if err != nil {
			return 0, 0, err
		}
		control, err := tool.Run(ctx, "dpkg-deb", "--field", file)
		if err != nil {
			return 0, 0, err
		}
		kibibytes, _ := strconv.ParseInt(rootfs.Field(control, "Installed-Size"), 10, 64) // The field may be missing.
		packed, installed = packed+info.Size(), installed+max(kibibytes<<10, info.Size())
	}
	return packed, installed, nil
}
