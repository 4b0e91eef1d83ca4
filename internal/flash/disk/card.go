package disk

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"edged/internal/flash/tool"
)

const chunk = 4 * mebibyte

// Card is a whole disk. While it is open, nothing can mount it.
type Card struct {
	*os.File
	device
}

// device is as lsblk prints it.
type device struct {
	Path, Type, Model, Tran, Label, FSType, Mountpoint string
	Size                                               int64
	Children                                           []device
}

// OpenCard refuses a disk that is in use. It writes nothing.
func OpenCard(ctx context.Context, path string) (*Card, error) {
	output, err := tool.Run(ctx, "lsblk", "--json", "--bytes", "--output=NAME,PATH,TYPE,MODEL,TRAN,LABEL,FSTYPE,MOUNTPOINT,SIZE", "--", path)
	if err != nil {
		return nil, err
	}
	var listing struct{ BlockDevices []device }
	if err := json.Unmarshal([]byte(output), &listing); err != nil || len(listing.BlockDevices) != 1 {
		return nil, fmt.Errorf("lsblk does not know %s: put the card in", path)
	}
	d := listing.BlockDevices[0]
	if d.Type != "disk" && d.Type != "loop" {
		return nil, fmt.Errorf("%s is not a whole card: name the disk, as `lsblk -d` lists them", path)
	}
	for _, part := range append(d.Children, d) {
		if part.Mountpoint != "" {
			return nil, fmt.Errorf("%s is mounted at %s: if it is the card, unmount it first", part.Path, part.Mountpoint)
		}
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_EXCL, 0)
	switch {
	case errors.Is(err, unix.EBUSY):
		return nil, fmt.Errorf("%s is mounted or in use: if it is the card, unmount it first", path)
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("%w: use sudo", err)
	case err != nil:
		return nil, fmt.Errorf("%w: put the card in, and check its lock", err)
	}
	return &Card{file, d}, nil
}

// Describe has a line for the disk, and one for each partition.
func (c *Card) Describe() (lines []string) {
	for _, d := range append([]device{c.device}, c.Children...) {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(d.Path, humanize.Bytes(uint64(d.Size)), d.Tran, d.Model, d.FSType, d.Label)), " "))
	}
	return lines
}

// Burn writes an image and reads it back from the card itself. The partition table is wiped first and written
// last, so that a card whose writing failed does not look whole.
func (c *Card) Burn(ctx context.Context, image *os.File, progress Progress) error {
	info, err := image.Stat()
	if err != nil {
		return err
	}
	if info.Size() > c.Size {
		return fmt.Errorf("the image has %s and %s only %s: use a larger card", humanize.Bytes(uint64(info.Size())), c.Name(), humanize.Bytes(uint64(c.Size)))
	}
	head := min(mebibyte, info.Size())
	wipe := func(offset int64) error { return c.writeAt(make([]byte, head), offset) }
	pass := func(what string, from, to int64, do func(data []byte, offset int64) error) error {
		bar := progress(what, to-from)
		defer bar.Close()
		return eachChunk(ctx, io.TeeReader(io.NewSectionReader(image, from, to-from), bar), from, do)
	}
	copyPart := func(from, to int64) error {
		if err := pass("Writing", from, to, c.writeAt); err != nil {
			return err
		}
		if err := unix.Fadvise(int(c.Fd()), 0, 0, unix.FADV_DONTNEED); err != nil {
			return err
		}
		return pass("Verifying", from, to, c.compareAt)
	}
	// The card's end may hold the backup of an earlier GPT.
	if err = cmp.Or(wipe(0), wipe(c.Size-head)); err == nil {
		if err = copyPart(head, info.Size()); err == nil {
			err = copyPart(0, head)
		}
	}
	if err != nil {
		return fmt.Errorf("%s will not boot (%w): write it again, or use another card", c.Name(), err)
	}
	_ = unix.IoctlSetInt(int(c.Fd()), unix.BLKRRPART, 0) // Only so that this computer sees the new partitions.
	return nil
}

// writeAt waits for the card, so that the bar tells the truth.
func (c *Card) writeAt(data []byte, offset int64) error {
	_, err := c.WriteAt(data, offset)
	return cmp.Or(err, c.Sync())
}

func (c *Card) compareAt(data []byte, offset int64) error {
	stored := make([]byte, len(data))
	if _, err := c.ReadAt(stored, offset); err != nil {
		return err
	}
	if !bytes.Equal(stored, data) {
		return fmt.Errorf("it gives back other data than was written, at %s", humanize.Bytes(uint64(offset)))
	}
	return nil
}

func eachChunk(ctx context.Context, from io.Reader, offset int64, do func(data []byte, offset int64) error) error {
	for buffer := make([]byte, chunk); ctx.Err() == nil; offset += chunk {
		n, err := io.ReadFull(from, buffer)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
			err = do(buffer[:n], offset)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
