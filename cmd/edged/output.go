package main

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// writeOutput replaces a file with what produce returns, whole or not at all. It fails before the work if it cannot write.
func writeOutput(path string, produce func() ([]byte, error)) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o644))
	if err != nil {
		return fmt.Errorf("cannot write %s (%w): choose a folder that exists and is yours", path, errors.Unwrap(err))
	}
	defer file.Cleanup() //nolint:errcheck // Nothing more can be done about a temporary file.
	data, err := produce()
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		return fmt.Errorf("writing %s: %w", path, errors.Unwrap(err))
	}
	return file.CloseAtomicallyReplace()
}
