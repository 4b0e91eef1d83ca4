package flash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"edged/internal/flash/disk"
	"edged/internal/flash/rootfs"
	"edged/internal/flash/tool"
	"edged/internal/store"
)

// Image writes a changed copy of an image to a file or a card. Neither is touched before the copy is whole.
func (o Options) Image(ctx context.Context, image, out string) error {
	if err := tool.Need(ctx, "sfdisk", "debugfs", "e2fsck", "resize2fs"); err != nil {
		return err
	}
	source, err := disk.OpenSource(image)
	if err != nil {
		return Invalid{err}
	}
	defer source.Close()
	if info, err := os.Stat(out); err == nil && info.Mode().Type() == fs.ModeDevice {
		return o.run(ctx, func(j *job) error { return j.toCard(ctx, source, out) })
	}
	if err := checkOutput(out, image, o.Package, o.EnvFile, o.Zones); err != nil {
		return Invalid{err}
	}
	return o.run(ctx, func(j *job) error { return j.toFile(ctx, source, out) })
}

func checkOutput(out string, inputs ...string) error {
	absolute, _ := filepath.Abs(out) // Fails only in a folder that was deleted.
	if within(absolute, "/dev") && !within(absolute, "/dev/shm") {
		return fmt.Errorf("%s is not a card: put one in, and find it with lsblk", out)
	}
	if slices.Contains([]string{".xz", ".zip", ".gz", ".zst", ".bz2"}, filepath.Ext(out)) {
		return fmt.Errorf("%s would not be compressed: end its name with .img", out)
	}
	info, missing := os.Stat(out)
	if missing == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is neither a file nor a card: give -o a name such as edged.img", out)
	}
	for _, input := range inputs {
		if other, err := os.Stat(input); missing == nil && err == nil && os.SameFile(info, other) {
			return fmt.Errorf("%s is read, and never changed: give -o another name", input)
		}
	}
	return nil
}

func (j *job) toFile(ctx context.Context, source *disk.Source, out string) error {
	// Only its owner may read it, since it holds the passwords.
	file, err := renameio.NewPendingFile(out, renameio.WithTempDir(filepath.Dir(out)), renameio.WithPermissions(0o600))
	if err != nil {
		return Invalid{fmt.Errorf("%s cannot be written (%w): check -o", out, cmp.Or(errors.Unwrap(err), err))}
	}
	defer file.Cleanup() //nolint:errcheck // Nothing more can be done about a temporary file.
	if err := j.build(ctx, source, file.File); err != nil {
		return explainFull(err, filepath.Dir(out)) // While the copy still takes its room.
	}
	return cmp.Or(file.CloseAtomicallyReplace(), store.SyncFolder(filepath.Dir(out)))
}

func (j *job) toCard(ctx context.Context, source *disk.Source, out string) error {
	card, err := disk.OpenCard(ctx, out)
	if err != nil {
		return Invalid{err}
	}
	defer card.Close()
	if err := j.Confirm(card.Describe()); err != nil {
		return err
	}
	dir := cmp.Or(os.Getenv("TMPDIR"), "/var/tmp") // /tmp may be in memory.
	file, err := os.CreateTemp(dir, "edged-flash")
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	if err := j.build(ctx, source, file); err != nil {
		return explainFull(err, dir)
	}
	return card.Burn(ctx, file, j.Progress)
}

// build makes the changed copy in an empty file. A plain image is checked before it is copied.
func (j *job) build(ctx context.Context, source *disk.Source, file *os.File) error {
	readable := source.File
	if source.IsPacked() {
		if err := source.CopyTo(ctx, file, j.Progress); err != nil {
			return err
		}
		readable = file
	}
	original, err := disk.Open(ctx, readable)
	if err != nil {
		return Invalid{fmt.Errorf("%s: %w", source.Name(), err)}
	}
	p, err := j.plan(ctx, rootfs.InExt4(ctx, original.Root()), source.Name())
	if err != nil {
		return err
	}
	defer p.Close()
	if !source.IsPacked() {
		if err := source.CopyTo(ctx, file, j.Progress); err != nil {
			return err
		}
	}
	return p.applyToImage(ctx, file)
}

func (p *plan) applyToImage(ctx context.Context, file *os.File) error {
	image, err := disk.Open(ctx, file)
	if err != nil {
		return err
	}
	for _, step := range []func() error{
		func() error { return needRoom(filepath.Dir(file.Name()), p.written) },
		func() error { return image.Mend(ctx) },
		func() error { return image.MakeRoom(ctx, p.needed) },
		func() error { return p.apply(rootfs.InExt4(ctx, image.Root())) },
		func() error { return image.Check(ctx) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
