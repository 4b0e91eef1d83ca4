package worker

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/icholy/digest"
)

const (
	// pauseAfterMiss spares a camera that is busy.
	pauseAfterMiss = 250 * time.Millisecond
	// checkEvery is the longest time between requests, so that a dead camera is noticed however rare the looks.
	checkEvery = 3 * time.Second
)

// snapshots polls an address that answers with one picture: for frames that are wanted, and as a check.
type snapshots struct {
	pacer
	client *http.Client
	url    string
	// fetched is when the last request began that gave a picture.
	fetched time.Time
}

// openHTTP asks the address what it serves. All but single pictures goes to FFmpeg, which knows
// the ways in which cameras bend MJPEG.
func openHTTP(location string, watcher viewer) (source, error) {
	address, err := url.Parse(location)
	if err != nil {
		return nil, errors.New("not a valid address")
	}
	// Cameras are local, so no proxy is used. net/http sends the address's credentials as Basic.
	s := &snapshots{client: &http.Client{Transport: &http.Transport{}}, url: location, fetched: time.Now()}
	response, err := s.get()
	if errors.Is(err, errWantsDigest) && address.User != nil {
		password, _ := address.User.Password()
		s.client.Transport = &digest.Transport{Username: address.User.Username(), Password: password, Transport: s.client.Transport}
		address.User = nil
		s.url = address.String()
		response, err = s.get()
	}
	if err != nil {
		return nil, err
	}
	head, _ := bufio.NewReader(response.Body).Peek(signatureLength) // A short answer is no photo either.
	response.Body.Close()
	kind := response.Header.Get("Content-Type")
	if _, photo := formatOf(head); photo && !strings.HasPrefix(kind, "video/") {
		return s, nil
	}
	if strings.HasPrefix(kind, "text/html") {
		return nil, errors.New("this is a web page; use the address of the camera's MJPEG stream or snapshot")
	}
	s.close()
	return openStream(location, watcher)
}

var errWantsDigest = errors.New("401 Unauthorized")

func (s *snapshots) get() (*http.Response, error) {
	response, err := s.client.Get(s.url) //nolint:noctx // edged keeps the deadlines, and kills the worker.
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		return nil, withAddress.Err
	}
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	response.Body.Close()
	if _, err := digest.FindChallenge(response.Header); err == nil {
		return nil, errWantsDigest
	}
	return nil, fmt.Errorf("%d %s", response.StatusCode, http.StatusText(response.StatusCode))
}

func (s *snapshots) next(wanted bool) (frame, error) {
	began := s.wait(stillPeriod)
	if !wanted && began.Sub(s.fetched) < checkEvery {
		return frame{captured: began}, nil
	}
	f, err := s.fetch()
	if err != nil {
		time.Sleep(pauseAfterMiss)
		return frame{missed: err}, nil //nolint:nilerr // The next request may work.
	}
	s.fetched = began
	return f, nil
}

func (s *snapshots) fetch() (frame, error) {
	response, err := s.get()
	if err != nil {
		return frame{}, err
	}
	defer response.Body.Close()
	f := frame{captured: time.Now()}
	if f.encoded, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxPhotoBytes)); err == nil {
		_, err = readHeader(f.encoded)
	}
	return f, err
}

func (s *snapshots) close() { s.client.CloseIdleConnections() }
