package hub

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	content    = "hello\n"
	contentSum = "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03"
	contentID  = "ce013625030ba8dba906f756967f9e9ca394464a" // from git hash-object
)

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func TestALargeFileIsVerifiedAndCached(t *testing.T) {
	store := serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"), "the token is for the hub alone")
		w.Header().Set("ETag", `"the store's own"`)
		_, _ = io.WriteString(w, content)
	})
	hub := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/owner/model/resolve/main/file" {
			http.NotFound(w, r)
			return
		}
		assert.Equal(t, "Bearer token", r.Header.Get("Authorization"))
		w.Header().Set("X-Linked-Etag", `"`+contentSum+`"`)
		http.Redirect(w, r, store.URL, http.StatusFound)
	})
	t.Setenv("HF_ENDPOINT", hub.URL+"/")
	t.Setenv("HF_TOKEN", "token")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	client, err := FromEnvironment()
	require.NoError(t, err)
	fetch := func(why string) {
		path, err := client.Fetch(t.Context(), "owner/model", "absent", "file")
		require.NoError(t, err, why)
		data, err := os.ReadFile(path)
		require.NoError(t, err, why)
		assert.Equal(t, content, string(data), why)
	}
	fetch("from the hub")
	require.NoError(t, os.Truncate(filepath.Join(client.CacheDir, "owner/model/file"), 2))
	fetch("a damaged copy is replaced")
	hub.Close()
	fetch("from the cache")
}

func TestDownloads(t *testing.T) {
	for _, c := range []struct {
		status                  int
		tag, length, body, want string
	}{
		{http.StatusOK, `W/"` + contentID + `"`, "6", content, ""},
		{http.StatusOK, contentID, "6", "HELLO\n", "does not match"},
		{http.StatusOK, contentSum, "6", "HELLO\n", "does not match"},
		{http.StatusOK, "", "6", content, "no checksum"},
		{http.StatusOK, contentSum, "6", "hel", "broke off"},
		{http.StatusOK, contentSum, "9999999999", content, "over the limit"},
		{http.StatusUnauthorized, "", "0", "", "HF_TOKEN"},
		{http.StatusBadGateway, "", "0", "", "try again later"},
	} {
		hub := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("ETag", c.tag)
			w.Header().Set("Content-Length", c.length)
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		client := Client{Endpoint: hub.URL, CacheDir: t.TempDir()}
		_, err := client.Fetch(t.Context(), "owner/model", "file")
		if c.want == "" {
			require.NoError(t, err)
			continue
		}
		require.ErrorContains(t, err, c.want)
		left, err := os.ReadDir(client.CacheDir)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}
