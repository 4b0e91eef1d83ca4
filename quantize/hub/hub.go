// Package hub fetches files from huggingface.co into a cache.
package hub

import (
	"cmp"
	"context"
	"crypto/sha1" // Git names small files by it.
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

const (
	maxFileBytes = 2 << 30
	stallTimeout = 2 * time.Minute
)

var repositoryPattern = regexp.MustCompile(`^\w[\w.-]*/\w[\w.-]*$`)

// IsName reports whether text has the form OWNER/MODEL.
func IsName(text string) bool { return repositoryPattern.MatchString(text) }

// Client is a hub and its cache.
type Client struct {
	Endpoint, Token string
	CacheDir        string
	// Progress, if set, returns a writer that sees a download's bytes. size is -1 if unknown.
	Progress func(name string, size int64) io.WriteCloser
}

// FromEnvironment honours HF_ENDPOINT and HF_TOKEN, and caches in the user's cache folder.
func FromEnvironment() (Client, error) {
	cache, err := os.UserCacheDir()
	return Client{
		Endpoint: cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"),
		Token:    os.Getenv("HF_TOKEN"),
		CacheDir: filepath.Join(cache, "edged", "hub"),
	}, err
}

// ErrAbsent marks a file that the hub does not have.
var ErrAbsent = errors.New("the hub answers 404 Not Found")

// Fetch returns the path of a cached file from a repository's main branch: the first of the names that it has.
// A cached copy that is intact is used without the network, so that the same name keeps giving the same model.
func (c Client) Fetch(ctx context.Context, repository string, names ...string) (path string, err error) {
	for _, name := range names {
		if path = filepath.Join(c.CacheDir, repository, name); intact(path) {
			return path, nil
		}
	}
	for _, name := range names {
		path = filepath.Join(c.CacheDir, repository, name)
		if err = c.download(ctx, repository, name, path); err == nil {
			return path, nil
		} else if !errors.Is(err, ErrAbsent) {
			break
		}
	}
	return "", fmt.Errorf("fetching %s: %w", strings.Join(names, " or "), err)
}

func intact(path string) bool {
	want, err := os.ReadFile(path + ".sha256")
	if err != nil {
		return false
	}
	sum, err := checksum(sha256.New(), path)
	return err == nil && sum == string(want)
}

func checksum(digest hash.Hash, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, err = io.Copy(digest, file)
	return hex.EncodeToString(digest.Sum(nil)), err
}

func (c Client) download(ctx context.Context, repository, name, path string) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(errors.New("the download stalled")) })
	defer stall.Stop()

	// Mirrors are sure to send a file's hash only in answer to HEAD, which is how the hub's own client asks.
	address := strings.TrimRight(c.Endpoint, "/") + "/" + repository + "/resolve/main/" + name
	head, tag, err := c.ask(ctx, http.MethodHead, address)
	if err != nil {
		return err
	}
	head.Body.Close()
	response, _, err := c.ask(ctx, http.MethodGet, address)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	progress := io.Discard
	if c.Progress != nil {
		bar := c.Progress(name, response.ContentLength)
		defer bar.Close()
		progress = bar
	}
	alive := writerFunc(func(p []byte) (int, error) {
		stall.Reset(stallTimeout)
		return progress.Write(p)
	})
	return c.store(path, io.TeeReader(http.MaxBytesReader(nil, response.Body, maxFileBytes), alive), tag)
}

// store puts a download in its place once it is whole and verified.
func (c Client) store(path string, body io.Reader, tag string) error {
	noRoom := func(err error) error {
		return fmt.Errorf("caching the download: %w; set XDG_CACHE_HOME to a folder with room", err)
	}
	if err := os.MkdirAll(c.CacheDir, 0o750); err != nil {
		return noRoom(err)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(c.CacheDir), renameio.WithPermissions(0o640))
	if err != nil {
		return noRoom(err)
	}
	defer file.Cleanup() //nolint:errcheck // Nothing more can be done about a temporary file.
	digest := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, digest), body)
	if errors.As(err, new(*fs.PathError)) {
		return noRoom(err)
	} else if err != nil {
		return fmt.Errorf("the download broke off (%w): try again", err)
	}
	sum := hex.EncodeToString(digest.Sum(nil))
	if err := verify(file.Name(), size, sum, tag); err != nil {
		return err
	}
	err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), file.CloseAtomicallyReplace(), renameio.WriteFile(path+".sha256", []byte(sum), 0o640))
	if err != nil {
		return noRoom(err)
	}
	return nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// ask also returns the file's hash, which the hub sends with its redirect if the file lies elsewhere.
func (c Client) ask(ctx context.Context, method, address string) (response *http.Response, tag string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, "", errors.New("HF_ENDPOINT is not a valid address")
	}
	request.Header.Set("Accept-Encoding", "identity")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	client := http.Client{CheckRedirect: func(next *http.Request, before []*http.Request) error {
		tag = cmp.Or(tag, next.Response.Header.Get("X-Linked-Etag"))
		if next.URL.Host != request.URL.Host {
			next.Header.Del("Authorization")
		}
		if len(before) >= 10 {
			return errors.New("too many redirects")
		}
		return nil
	}}
	response, err = client.Do(request)
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		return nil, "", fmt.Errorf("%w: check the network and HF_ENDPOINT, or give a folder that holds the files", withAddress.Err)
	}
	switch status := response.StatusCode; {
	case status == http.StatusOK && response.ContentLength > maxFileBytes:
		err = fmt.Errorf("the file is over the limit of %d GiB", maxFileBytes>>30)
	case status == http.StatusOK:
		return response, cmp.Or(tag, response.Header.Get("X-Linked-Etag"), response.Header.Get("ETag")), nil
	case status == http.StatusNotFound:
		err = fmt.Errorf("%w: check the name, and set HF_TOKEN if the model is private", ErrAbsent)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		err = fmt.Errorf("the hub answers %s: check the name, and set HF_TOKEN if the model is private", response.Status)
	default:
		err = fmt.Errorf("the hub answers %s: try again later", response.Status)
	}
	response.Body.Close()
	return nil, "", err
}

// verify checks a file, whose SHA-256 is sum, against the hub's tag: that sum for a large file, Git's blob id for a small one.
func verify(path string, size int64, sum, tag string) (err error) {
	tag = strings.Trim(strings.TrimPrefix(tag, "W/"), `"`)
	switch len(tag) {
	case 2 * sha256.Size:
	case 2 * sha1.Size:
		blob := sha1.New()
		fmt.Fprintf(blob, "blob %d\x00", size)
		if sum, err = checksum(blob, path); err != nil {
			return err
		}
	default:
		return errors.New("the server sent no checksum for it: check HF_ENDPOINT")
	}
	if sum != tag {
		return errors.New("the download does not match the hub's checksum: try again")
	}
	return nil
}
