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
	"io"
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

// Fetch returns a file of a repository's main branch. A cached copy that is intact is used without the network,
// so that the same name keeps giving the same model.
func (c Client) Fetch(ctx context.Context, repository, name string) ([]byte, error) {
	path := filepath.Join(c.CacheDir, repository, name)
	data, _ := os.ReadFile(path)
	if sum, err := os.ReadFile(path + ".sha256"); err == nil && string(sum) == checksum(data) {
		return data, nil
	}
	data, err := c.download(ctx, repository, name)
	if err != nil {
		return nil, fmt.Errorf("fetching %s: %w", name, err)
	}
	err = os.MkdirAll(filepath.Dir(path), 0o750)
	if err == nil {
		err = errors.Join(renameio.WriteFile(path, data, 0o640), renameio.WriteFile(path+".sha256", []byte(checksum(data)), 0o640))
	}
	if err != nil {
		return nil, fmt.Errorf("caching the download: %w; set XDG_CACHE_HOME to a folder with room", err)
	}
	return data, nil
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (c Client) download(ctx context.Context, repository, name string) ([]byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTimeout, func() { cancel(errors.New("the download stalled")) })
	defer stall.Stop()

	// Mirrors are sure to send a file's hash only in answer to HEAD, which is how the hub's own client asks.
	address := strings.TrimRight(c.Endpoint, "/") + "/" + repository + "/resolve/main/" + name
	head, tag, err := c.ask(ctx, http.MethodHead, address)
	if err != nil {
		return nil, err
	}
	head.Body.Close()
	response, _, err := c.ask(ctx, http.MethodGet, address)
	if err != nil {
		return nil, err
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
	data, err := io.ReadAll(io.TeeReader(http.MaxBytesReader(nil, response.Body, maxFileBytes), alive))
	if err != nil {
		return nil, fmt.Errorf("the download broke off (%w): try again", err)
	}
	return data, verify(data, tag)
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
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound:
		err = fmt.Errorf("the hub answers %s: check the name, and set HF_TOKEN if the model is private", response.Status)
	default:
		err = fmt.Errorf("the hub answers %s: try again later", response.Status)
	}
	response.Body.Close()
	return nil, "", err
}

// verify checks data against the hub's tag: the SHA-256 of a large file, or Git's blob id of a small one.
func verify(data []byte, tag string) error {
	tag = strings.Trim(strings.TrimPrefix(tag, "W/"), `"`)
	var actual string
	switch len(tag) {
	case 2 * sha256.Size:
		actual = checksum(data)
	case 2 * sha1.Size:
		actual = fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(data), data)))
	default:
		return errors.New("the server sent no checksum for it: check HF_ENDPOINT")
	}
	if actual != tag {
		return errors.New("the download does not match the hub's checksum: try again")
	}
	return nil
}
