// Package disk reads vendors' images, grows them, and writes them to cards.
package disk

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"edged/internal/flash/tool"
)

// Progress starts a bar, which counts the bytes that are written to it.
type Progress func(what string, total int64) io.WriteCloser

// unpackers are by the bytes that their files begin with.
var unpackers = map[string]string{"\xfd7zXZ\x00": "xz", "\x28\xb5\x2f\xfd": "zstd", "\x1f\x8b\x08": "gzip", "BZh": "bzip2", "PK\x03\x04": zipped}

const zipped = "zip"

// Source is an image as its vendor ships it. It is only ever read.
type Source struct {
	*os.File
	size     int64
	unpacker string
}

// OpenSource goes by a file's content, not by its name.
func OpenSource(path string) (*Source, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file: name an image, or use --rootfs for a folder", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	s, start := &Source{File: file, size: info.Size()}, make([]byte, 6)
	_, _ = file.ReadAt(start, 0) // What is shorter has no partition table either.
	for magic, unpacker := range unpackers {
		if bytes.HasPrefix(start, []byte(magic)) {
			s.unpacker = unpacker
		}
	}
	return s, nil
}

// IsPacked reports whether the image must be copied before it can be read.
func (s *Source) IsPacked() bool { return s.unpacker != "" }

// CopyTo unpacks the image into an empty file, with holes for its zeros.
func (s *Source) CopyTo(ctx context.Context, file *os.File, progress Progress) error {
	to := &sparseWriter{ctx: ctx, file: file}
	err := s.unpack(ctx, to, progress)
	switch {
	case to.err != nil:
		return to.err
	case errors.As(err, new(tool.Missing)):
		return err
	case err != nil:
		return fmt.Errorf("%s is cut off or damaged (%w): download it again", s.Name(), err)
	}
	return file.Truncate(to.offset)
}

func (s *Source) unpack(ctx context.Context, to io.Writer, progress Progress) error {
	if s.unpacker == zipped {
		return s.unzip(to, progress)
	}
	bar := progress("Copying", s.size)
	defer bar.Close()
	from := io.TeeReader(io.NewSectionReader(s, 0, s.size), bar)
	if !s.IsPacked() {
		_, err := io.CopyBuffer(to, from, make([]byte, chunk))
		return err
	}
	command := tool.Command(ctx, s.unpacker, "-dc")
	command.Stdin, command.Stdout, command.WaitDelay = from, to, 0
	_, err := tool.Output(command)
	return err
}

func (s *Source) unzip(to io.Writer, progress Progress) error {
	archive, err := zip.NewReader(s, s.size)
	if err != nil {
		return err
	}
	images := slices.DeleteFunc(archive.File, func(f *zip.File) bool {
		return !strings.HasSuffix(f.Name, ".img") || strings.HasPrefix(f.Name, "__MACOSX/")
	})
	if len(images) != 1 {
		return fmt.Errorf("it holds %d .img files, not one", len(images))
	}
	from, err := images[0].Open()
	if err != nil {
		return err
	}
	defer from.Close()
	bar := progress("Copying", int64(images[0].UncompressedSize64))
	defer bar.Close()
	_, err = io.CopyBuffer(io.MultiWriter(to, bar), from, make([]byte, chunk))
	return err
}

// sparseWriter keeps its error, which an unpacker would report only as a broken pipe.
type sparseWriter struct {
	ctx    context.Context
	file   *os.File
	offset int64
	err    error
}

var zeros [32 << 10]byte

func (w *sparseWriter) Write(data []byte) (int, error) {
	for block := range slices.Chunk(data, len(zeros)) {
		if w.err = w.ctx.Err(); w.err == nil && !bytes.Equal(block, zeros[:len(block)]) {
			_, w.err = w.file.WriteAt(block, w.offset)
		}
		if w.err != nil {
			return 0, w.err
		}
		w.offset += int64(len(block))
	}
	return len(data), nil
}
