package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"edged/internal/flash/tool"
)

// stageFiles lays the package's files out under usr, beside nfpm's own.
func stageFiles(ctx context.Context, stage, built string) (err error) {
	// Errors are kept, and end the work before anything is packed.
	keep := func(content []byte, failure error) []byte {
		err = errors.Join(err, failure)
		return content
	}
	put := func(name string, mode os.FileMode, content []byte) {
		path := filepath.Join(stage, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, mode))
	}
	printed := func(command string) []byte {
		output, failure := tool.Run(ctx, "bin/edged", command)
		return keep([]byte(output), failure)
	}
	for _, part := range []struct {
		from, to string
		mode     os.FileMode
	}{
		{built + "/bin/edged", "usr/bin", 0o755},
		{built + "/bin/edged-camera", "usr/bin", 0o755},
		{built + "/lib/edged/*", "usr/lib/edged", 0o644},
		{"models/resnet18.tflite", "usr/share/edged", 0o644},
		{"systemd/edged.env", "usr/share/edged", 0o644},
		{"docs/*.*", "usr/share/doc/edged", 0o644},
		{"packaging/nfpm.yaml", ".", 0o644},
		{"packaging/p*", ".", 0o755},
	} {
		paths, _ := filepath.Glob(part.from) // A bad pattern matches nothing.
		if len(paths) == 0 {
			return fmt.Errorf("%s is missing: run make deb", part.from)
		}
		for _, path := range paths {
			put(filepath.Join(part.to, filepath.Base(path)), part.mode, keep(os.ReadFile(path)))
		}
	}
	put("usr/lib/systemd/system/edged.service", 0o644, bytes.ReplaceAll(keep(os.ReadFile("systemd/edged.service")), []byte("/usr/local"), []byte("/usr")))
	put("usr/lib/sysusers.d/edged.conf", 0o644, keep(os.ReadFile("systemd/edged.sysusers")))
	put("usr/share/man/man1/edged.1.gz", 0o644, keep(compress(printed("manual"))))
	put("usr/share/bash-completion/completions/edged", 0o644, printed("completion"))
	put("usr/share/doc/edged/copyright", 0o644, append(keep(os.ReadFile("packaging/copyright")), keep(moduleLicences(ctx))...))
	return err
}

func compress(content []byte) ([]byte, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(content)
	err = errors.Join(err, writer.Close())
	return packed.Bytes(), err
}

// moduleLicences has the licence of each module in the programs.
func moduleLicences(ctx context.Context) (text []byte, err error) {
	listing, err := tool.Run(ctx, "go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", "./cmd/...")
	if err != nil {
		return nil, err
	}
	for _, module := range slices.Compact(slices.Sorted(strings.Lines(listing))) {
		name, dir, _ := strings.Cut(strings.TrimSpace(module), " ")
		licences, _ := filepath.Glob(filepath.Join(dir, "[LN][IO][CT][EI][NC]*")) // LICENSE and NOTICE.
		for _, licence := range licences {
			content, err := os.ReadFile(licence)
			if err != nil {
				return nil, err
			}
			text = fmt.Appendf(text, "\n==== %s ====\n\n%s", name, content)
		}
	}
	return text, nil
}
