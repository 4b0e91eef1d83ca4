package web

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"edged/internal/access"
	"edged/internal/api"
)

const statusTimeout = 5 * time.Second

// Client asks the daemon of this device.
type Client struct {
	// Address is the daemon's EDGED_HTTP_LISTEN, and empty if that is off.
	Address string
	Access  access.Rules
}

// Status returns the daemon's health.
func (c Client) Status(ctx context.Context) (api.Health, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	return call[api.Health](ctx, c, http.MethodGet, "/api/status", nil)
}

// UseModel sends a model, and has it swapped in.
func (c Client) UseModel(ctx context.Context, zone api.ZoneID, name string, model []byte) (api.ModelInUse, error) {
	return call[api.ModelInUse](ctx, c, http.MethodPut, zonePath(zone)+"/model?name="+url.QueryEscape(name), bytes.NewReader(model))
}

// UndoModel has the model before swapped in.
func (c Client) UndoModel(ctx context.Context, zone api.ZoneID) (api.ModelInUse, error) {
	return call[api.ModelInUse](ctx, c, http.MethodPost, zonePath(zone)+"/undo", nil)
}

func zonePath(zone api.ZoneID) string { return "/api/cameras/" + zone.Camera + "/zones/" + zone.Zone }

func call[T any](ctx context.Context, c Client, method, path string, body io.Reader) (result T, err error) {
	if c.Address == "" {
		return result, errors.New("EDGED_HTTP_LISTEN is off, so the daemon cannot be asked: its health topic tells how it is doing")
	}
	base := c.Access.LocalURL("http", c.Address)
	request, err := http.NewRequestWithContext(ctx, method, base+path, body)
	if err != nil {
		return result, err
	}
	request.Header.Set("Expect", "100-continue") // A refusal would otherwise cut an upload short, and be lost.
	request.SetBasicAuth(api.User, c.Access.Password)
	transport := &http.Transport{TLSClientConfig: c.Access.ClientTLS(), DisableKeepAlives: true, ExpectContinueTimeout: statusTimeout}
	response, err := (&http.Client{Transport: transport}).Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return result, fmt.Errorf("no daemon answers at %s (%w): see `systemctl status edged`, and check EDGED_HTTP_LISTEN", base, withURL.Err)
	}
	defer response.Body.Close()
	var failure api.Failure
	switch decoder := json.NewDecoder(response.Body); {
	case response.StatusCode == http.StatusOK && decoder.Decode(&result) == nil:
		return result, nil
	case decoder.Decode(&failure) == nil && failure.Error != "":
		return result, errors.New(failure.Error)
	}
	return result, fmt.Errorf("what answers at %s (%s) is not edged: check EDGED_HTTP_LISTEN", base, response.Status)
}
