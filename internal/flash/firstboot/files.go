package firstboot

import (
	"archive/tar"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"edged/systemd"
)

// File is one that only root and the service may read. In the state directory the service owns it.
type File struct {
	// From is on this computer, To on the device.
	From, To string
}

// pack names the owners, and leaves it to the device's tar to find their numbers.
func pack(scratch string, files []File) (name string, err error) {
	file, err := os.Create(filepath.Join(scratch, "files.tar"))
	if err != nil {
		return "", err
	}
	archive := tar.NewWriter(file)
	defer func() { err = errors.Join(err, archive.Close(), file.Close()) }()
	for _, f := range files {
		if err := f.addTo(archive); err != nil {
			return "", err
		}
	}
	return file.Name(), nil
}

func (f File) addTo(archive *tar.Writer) error {
	content, err := os.ReadFile(f.From)
	if err != nil {
		return err
	}
	// A fixed time, since the device's clock may be behind this computer's.
	header := tar.Header{Name: f.To[1:], Size: int64(len(content)), Mode: 0o640, Uname: "root", Gname: "edged", ModTime: time.Unix(1, 0)}
	for dir := path.Dir(f.To); strings.HasPrefix(dir+"/", systemd.StateDir+"/"); dir = path.Dir(dir) {
		header.Uname = "edged"
		above := header
		above.Typeflag, above.Name, above.Size, above.Mode = tar.TypeDir, dir[1:]+"/", 0, 0o750
		if err := archive.WriteHeader(&above); err != nil {
			return err
		}
	}
	if err := archive.WriteHeader(&header); err != nil {
		return err
	}
	_, err = archive.Write(content)
	return err
}
