// Package debuginfod downloads debug files by build ID.
//
// A Client is safe for concurrent use.
package debuginfod

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/outage"
)

// MaxSize is the largest file that is downloaded.
const MaxSize = 8 << 30

// A Client asks a list of servers in turn.
type Client struct {
	servers []*server
}

type server struct {
	base  *url.URL
	guard outage.Guard
}

// New returns a client for the servers at some URLs. It sends nothing yet.
func New(urls []string, log *slog.Logger) (*Client, error) {
	c := &Client{}
	for _, text := range urls {
		u, err := url.Parse(text)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			// Not quoted, since it may hold a password.
			return nil, fmt.Errorf("debuginfod URL number %d must start with http:// or https:// and name a host", len(c.servers)+1)
		}
		public := url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimSuffix(u.Path, "/")}
		// A server may unpack a whole package before it sends the first byte.
		c.servers = append(c.servers, &server{u, outage.Guard{Server: public.String(), Patience: 8 * time.Second, Log: log}})
	}
	return c, nil
}

// String lists the servers, without secrets.
func (c *Client) String() string {
	var list []string
	for _, s := range c.servers {
		list = append(list, s.guard.Server)
	}
	return strings.Join(list, " ")
}

// Fetch returns the debug file with an ID, as a temporary file that is named by
// its URL. The error is [fs.ErrNotExist] only if every server said so.
func (c *Client) Fetch(ctx context.Context, id object.ID) (*os.File, error) {
	var failure error
	for _, s := range c.servers {
		var file *os.File
		err := s.guard.Do(ctx, func(ctx context.Context, progress *outage.Progress) (err error) {
			file, err = s.download(ctx, id, progress)
			return err
		})
		if file != nil {
			return file, nil
		}
		if err != nil {
			failure = err
		}
	}
	if failure != nil {
		return nil, errors.New(failure.Error()) // whatever it wraps, it is not a miss
	}
	return nil, fs.ErrNotExist
}

// download returns no file and no error if the server does not have it.
func (s *server) download(ctx context.Context, id object.ID, progress io.Writer) (*os.File, error) {
	path := "/buildid/" + id.String() + "/debuginfo"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.base.JoinPath(path).String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusNotFound:
		return nil, nil
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return nil, fmt.Errorf("the credentials are refused (%d)", code)
	case code != http.StatusOK:
		return nil, fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	case response.ContentLength > MaxSize:
		return nil, errTooLarge
	}
	fd, err := unix.Open(os.TempDir(), unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, fmt.Errorf("create a file in %s: %w", os.TempDir(), err)
	}
	file := os.NewFile(uintptr(fd), s.guard.Server+path)
	if err := save(file, io.TeeReader(response.Body, progress), id); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

var errTooLarge = fmt.Errorf("the file is past the limit of %d GiB", MaxSize>>30)

func save(file *os.File, body io.Reader, id object.ID) error {
	if n, err := io.Copy(file, io.LimitReader(body, MaxSize+1)); err != nil {
		return err
	} else if n > MaxSize {
		return errTooLarge
	}
	got, err := object.Open(file, "")
	if err != nil {
		return fmt.Errorf("it sent wrong bytes: %w", err)
	}
	defer got.Close()
	if got.SupplementID() != id {
		return fmt.Errorf("it sent wrong bytes: the file for build ID %s has %q", id, got.ID)
	}
	return nil
}
