package disk

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"edged/internal/flash/tool"
)

const (
	mebibyte = 1 << 20
	// bytesPerInode is mke2fs's default, and so what growing is expected to bring.
	bytesPerInode = 16 << 10
)

// superblock has the start of ext4's. Its counts are whole up to 16 TiB.
type superblock struct {
	Inodes, Blocks, ReservedBlocks, FreeBlocks, FreeInodes, FirstBlock, LogBlockSize uint32
	_                                                                                [28]byte
	Magic                                                                            uint16
}

func (m *Image) superblock() (s superblock, err error) {
	data := make([]byte, binary.Size(s))
	if _, err = m.file.ReadAt(data, m.root.Start*sector+1024); err == nil {
		_, err = binary.Decode(data, binary.LittleEndian, &s)
	}
	if err != nil || s.Magic != 0xef53 || s.LogBlockSize > 6 || s.bytes(s.Blocks) > m.root.Size*sector {
		return s, errLayout
	}
	return s, nil
}

func (s superblock) bytes(blocks uint32) int64 { return int64(blocks) << (10 + s.LogBlockSize) }

// MakeRoom grows the image, if its root file system has fewer free bytes or inodes than these need. Mend comes first.
// The partitions keep their places and identifiers, by which the kernel finds them.
func (m *Image) MakeRoom(ctx context.Context, bytes int64) error {
	s, err := m.superblock()
	if err != nil {
		return err
	}
	lacking := bytes - min(s.bytes(s.FreeBlocks)-s.bytes(s.ReservedBlocks), int64(s.FreeInodes)*bytesPerInode*4)
	if lacking <= 0 {
		return nil
	}
	if slices.ContainsFunc(m.Partitions, func(p partition) bool { return p.Start > m.root.Start }) {
		return fmt.Errorf("the image's root lacks %d MiB and cannot grow, since another partition follows it: free that much in it", lacking/mebibyte+1)
	}
	info, err := m.file.Stat()
	if err != nil {
		return err
	}
	// resize2fs cuts a longer file down to the file system's new size, heedless of the offset. So that size
	// must be beyond the file's, which is set only afterwards. An eighth more is for ext4's tables and reserve.
	size := (max(s.bytes(s.Blocks)+lacking+lacking/8, info.Size())/mebibyte + 4) * mebibyte
	if _, err := tool.Run(ctx, "resize2fs", "-f", m.Root(), fmt.Sprint(size/sector, "s")); err != nil {
		return err
	}
	m.root.Size = size / sector
	if err := m.file.Truncate(m.root.end() + mebibyte); err != nil { // The rest is for a GPT's backup.
		return err
	}
	if m.Label == "gpt" {
		_, err = tool.Run(ctx, "sfdisk", "--relocate", "gpt-bak-std", m.path())
	}
	resize := tool.Command(ctx, "sfdisk", "--no-reread", "--no-tell-kernel", "--wipe=never", "-N", m.root.number(), m.path())
	resize.Stdin = strings.NewReader(fmt.Sprintf(",%d\n", m.root.Size))
	if err == nil {
		_, err = tool.Output(resize)
	}
	if err != nil {
		return err
	}
	if grown, err := Open(ctx, m.file); err != nil || grown.root != m.root {
		return errors.Join(errors.New("the grown partition table does not read back"), err)
	}
	return nil
}
