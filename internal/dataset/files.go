// Package dataset finds photos and videos in folders, and the classes that they belong to.
package dataset

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	// HEIC and AVIF cannot be read. They are listed so that they get an error, and are not passed over in silence.
	photoExtensions = []string{".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".heic", ".avif"}
	videoExtensions = []string{
		".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".flv", ".dav",
		".h264", ".h265", ".hevc", ".mjpg", ".mjpeg", ".y4m", ".gif",
	}
)

// IsPhoto reports whether the name is a photo's.
func IsPhoto(name string) bool { return hasExtension(name, photoExtensions) }

// IsVideo reports whether the name is a video's.
func IsVideo(name string) bool { return hasExtension(name, videoExtensions) }

func hasExtension(name string, extensions []string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(name)))
}

// Photos lists the photos in and below a folder, by name. There is at least one.
func Photos(path string) ([]string, error) { return find(path, "photos", photoExtensions) }

// Media is like Photos, with videos.
func Media(path string) ([]string, error) {
	return find(path, "photos or videos", slices.Concat(photoExtensions, videoExtensions))
}

// find takes a path that names a file as it is, whatever its extension.
func find(path, what string, extensions []string) ([]string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil && strings.Contains(path, "://"):
		return nil, errors.New("this command reads files; for a camera's address, set EDGED_SOURCE and use `edged run`")
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist: check the path", path)
	case err != nil:
		return nil, err
	case info.Mode().IsRegular():
		return []string{path}, nil
	case !info.IsDir():
		return nil, fmt.Errorf("%s is not a file or folder; cameras are for `edged run`", path)
	}
	found, err := walk(path, extensions, []fs.FileInfo{info})
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("the folder %s holds no %s: name one with files such as .jpg or .png", path, what)
	}
	return found, err
}

// walk follows links, of which data sets are often made, but not back into a folder that it is in.
func walk(dir string, extensions []string, parents []fs.FileInfo) (found []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if hidden(entry.Name()) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		switch {
		case err == nil && info.IsDir():
			if slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
				continue
			}
			below, err := walk(path, extensions, append(parents, info))
			if err != nil {
				return nil, err
			}
			found = append(found, below...)
		case hasExtension(path, extensions):
			found = append(found, path)
		}
	}
	return found, nil
}

// hidden names are what file managers and archives leave behind, such as ._photo.jpg.
func hidden(name string) bool {
	return strings.HasPrefix(name, ".") || name == "__MACOSX" || name == "@eaDir"
}
