package disk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"edged/internal/flash/tool"
)

const sector = 512

// Image is an unpacked image with a known layout.
type Image struct {
	file *os.File
	table
	root partition
}

// table is as sfdisk prints it.
type table struct {
	Label      string
	Partitions []partition
}

// partition counts in sectors.
type partition struct {
	Node, Type, Name string
	Start, Size      int64
}

func (p partition) end() int64 { return (p.Start + p.Size) * sector }

func (p partition) number() string { return regexp.MustCompile(`\d+$`).FindString(p.Node) }

var (
	errLayout = errors.New("its layout is unknown: edged takes a Jetson's image (GPT, with an ext4 partition named APP) " +
		"or a Raspberry Pi's (MBR, with FAT first and ext4 second)")
	errCutOff = errors.New("it is cut off before the end of its partitions: download it again")
)

// Open finds the root file system.
func Open(ctx context.Context, file *os.File) (*Image, error) {
	m := &Image{file: file}
	output, err := tool.Run(ctx, "sfdisk", "--json", m.path())
	if errors.As(err, new(tool.Missing)) {
		return nil, err
	}
	// sfdisk may put a warning about a misplaced backup table first.
	listing := struct{ PartitionTable *table }{&m.table}
	if err != nil || json.Unmarshal([]byte(regexp.MustCompile(`(?s)\{.*`).FindString(output)), &listing) != nil {
		return nil, errLayout
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	// A GPT that reaches beyond its file is passed over, which leaves the MBR that protects it.
	if slices.ContainsFunc(m.Partitions, func(p partition) bool { return p.end() > info.Size() || p.Type == "ee" }) {
		return nil, errCutOff
	}
	app := slices.IndexFunc(m.Partitions, func(p partition) bool { return p.Name == "APP" })
	switch {
	case m.Label == "gpt" && app >= 0:
		m.root = m.Partitions[app]
	case m.Label == "dos" && len(m.Partitions) >= 2 && slices.Contains([]string{"6", "b", "c", "e"}, m.Partitions[0].Type):
		m.root = m.Partitions[1]
	default:
		return nil, errLayout
	}
	_, err = m.superblock()
	return m, err
}

// path avoids the file's own name, in which e2fsprogs would take a ? for the start of options.
func (m *Image) path() string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), m.file.Fd()) }

// Root is the root file system, as e2fsprogs name it.
func (m *Image) Root() string { return fmt.Sprintf("%s?offset=%d", m.path(), m.root.Start*sector) }

// Mend replays the journal of an image that was taken from a running card, and fails for worse damage.
func (m *Image) Mend(ctx context.Context) error {
	const mended = 1
	command := tool.Command(ctx, "e2fsck", "-fp", m.Root())
	if _, err := tool.Output(command); err != nil && command.ProcessState.ExitCode() != mended {
		return fmt.Errorf("the image's root file system is damaged, or newer than this computer's e2fsprogs: %w", err)
	}
	return nil
}

// Check changes nothing.
func (m *Image) Check(ctx context.Context) error {
	if _, err := tool.Run(ctx, "e2fsck", "-fn", m.Root()); err != nil {
		return fmt.Errorf("the copy's root file system is damaged: %w", err)
	}
	return nil
}
