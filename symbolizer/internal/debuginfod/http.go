package debuginfod

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/outage"
)

// MaxSize is the largest file that is downloaded.
const MaxSize = 8 << 30

var errTooLarge = fmt.Errorf("the file is past the limit of %d GiB", MaxSize>>30)

type httpServer struct {
	base   *url.URL
	name   string
	policy outage.Policy
	server *outage.Server
}

func newHTTPServer(base *url.URL, log *slog.Logger) *httpServer {
	public := url.URL{Scheme: base.Scheme, Host: base.Host, Path: strings.TrimSuffix(base.Path, "/")}
	name := public.String()
	return &httpServer{base, name, policyFromEnv(), outage.NewServer(name, base, nil, log)}
}

func (s *httpServer) String() string { return s.name }

func (s *httpServer) fetch(ctx context.Context, q query) (file *os.File, err error) {
	err = s.server.Do(ctx, s.policy, q.path(), func(ctx context.Context) error {
		file, err = s.download(ctx, q)
		return err
	})
	return file, err
}

func (s *httpServer) download(ctx context.Context, q query) (*os.File, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.base.JoinPath(q.path()).String(), nil)
	if err != nil {
		return nil, err
	}
	headers, err := headersFromEnv()
	if err != nil {
		return nil, err
	}
	client := http.Client{Transport: headerTransport{s.base, headers, s.server}}
	response, err := client.Do(request)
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
	file := os.NewFile(uintptr(fd), s.name+"/"+q.path())
	if err := save(file, response.Body, q.id); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func save(file *os.File, body io.Reader, id object.ID) error {
	n, err := io.Copy(file, io.LimitReader(body, MaxSize+1))
	if err != nil {
		return err
	}
	if n > MaxSize {
		return errTooLarge
	}
	return checkID(file, id)
}
