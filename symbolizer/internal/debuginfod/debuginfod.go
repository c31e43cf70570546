// Package debuginfod downloads debug files and executables by build ID.
//
// It takes the list of servers, the timeout, the retry limit and the file of
// headers as elfutils' client does. A Client is safe for concurrent use.
package debuginfod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/outage"
	"github.com/gsymfs/gsymfs/internal/shortage"
)

// A Client asks a list of servers in turn.
type Client struct {
	servers []server
}

type server interface {
	// String returns the server's URL, without secrets.
	String() string
	// fetch returns no file and no error if the server does not have it.
	fetch(context.Context, query) (*os.File, error)
}

// A query asks for one of a build's files.
type query struct {
	id       object.ID
	artifact string
	// suffices tells the file that is wanted from a poorer one that a server may send in its place.
	suffices func(*object.File) bool
}

// path returns where a server has the file.
func (q query) path() string { return "buildid/" + q.id.String() + "/" + q.artifact }

// New returns a client for a list of URLs, or nil if it has none. It sends nothing yet.
func New(list []string, log *slog.Logger) (*Client, error) {
	var servers []server
	for _, word := range list {
		u, err := url.Parse(word)
		switch {
		case strings.HasPrefix(word, "ima:"):
			// A policy for the signatures of the URLs after it, which we do not check.
		case err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "":
			servers = append(servers, newHTTPServer(u, log))
		case err == nil && u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") && u.Path != "":
			servers = append(servers, folder(strings.TrimSuffix(u.Path, "/")))
		default:
			// Not quoted, since it may hold a password.
			return nil, fmt.Errorf("debuginfod URL number %d must be http://HOST, https://HOST or file:///FOLDER", len(servers)+1)
		}
	}
	if len(servers) == 0 {
		return nil, nil
	}
	return &Client{servers}, nil
}

// policyFromEnv has elfutils' defaults. A server may unpack a whole package
// before it sends the first byte.
func policyFromEnv() outage.Policy {
	policy := outage.Policy{Timeout: 90 * time.Second, Retries: 2}
	if seconds, ok := numberFromEnv("DEBUGINFOD_TIMEOUT"); ok && seconds > 0 {
		policy.Timeout = time.Duration(seconds) * time.Second
	} else if ok {
		policy.Timeout = outage.NoTimeout
	}
	if retries, ok := numberFromEnv("DEBUGINFOD_RETRY_LIMIT"); ok {
		policy.Retries = uint(max(retries, 0))
	}
	return policy
}

func numberFromEnv(name string) (n int, ok bool) {
	n, err := strconv.Atoi(strings.TrimSpace(os.Getenv(name)))
	return min(n, math.MaxInt32), err == nil
}

// String lists the servers, without secrets.
func (c *Client) String() string {
	var list []string
	for _, s := range c.servers {
		list = append(list, s.String())
	}
	return strings.Join(list, " ")
}

// Close closes the connections that are idle. It may be called on nil.
func (c *Client) Close() {
	if c == nil {
		return
	}
	for _, s := range c.servers {
		if s, ok := s.(*httpServer); ok {
			s.server.CloseIdleConnections()
		}
	}
}

// Fetch returns the debug file with an ID, as an open file that is named by its
// URL. The error is [fs.ErrNotExist] only if every server said so.
//
// A server may answer with a stripped copy. That counts only if no other has DWARF, and none fails.
func (c *Client) Fetch(ctx context.Context, id object.ID) (*os.File, error) {
	// Strings count, since a dwz file may have nothing else.
	hasDebugData := func(f *object.File) bool { return f.HasDWARF() || f.Has(".debug_str") }
	return c.fetch(ctx, query{id, "debuginfo", hasDebugData})
}

// FetchExecutable is [Client.Fetch] for the program or library itself. The poorer file is then a debug-only one.
func (c *Client) FetchExecutable(ctx context.Context, id object.ID) (*os.File, error) {
	return c.fetch(ctx, query{id, "executable", func(f *object.File) bool { return !f.DebugOnly }})
}

func (c *Client) fetch(ctx context.Context, q query) (*os.File, error) {
	var poorer *os.File
	var failure error
	defer func() { _ = poorer.Close() }() // a nil file may be closed
	for _, s := range c.servers {
		file, err := s.fetch(ctx, q)
		switch {
		case file != nil && q.isMetBy(file):
			return file, nil
		case file != nil && poorer == nil:
			poorer = file
		case file != nil:
			_ = file.Close() // read-only
		case shortage.Is(err):
			failure = err // it outranks a server's fault, since it must fail the answer
		default:
			failure = cmp.Or(failure, err)
		}
	}
	switch {
	case failure == nil && poorer != nil:
		return mmap.Dup(poorer)
	case failure == nil:
		return nil, fs.ErrNotExist
	case errors.Is(failure, fs.ErrNotExist):
		return nil, errors.New(failure.Error()) // a missing TMPDIR is not a miss
	}
	return nil, failure
}

func (q query) isMetBy(file *os.File) bool {
	got, err := object.Open(file, "")
	if err != nil {
		return true // it has just been read, so this is a shortage, which its user will meet too
	}
	defer got.Close()
	return q.suffices(got)
}

// checkID makes sure that a file is the one that was asked for.
func checkID(file *os.File, id object.ID) error {
	got, err := object.Open(file, "")
	if shortage.Is(err) {
		return err
	}
	if err != nil {
		return fmt.Errorf("it sent wrong bytes: %w", err)
	}
	defer got.Close()
	if got.SupplementID() != id {
		return fmt.Errorf("it sent wrong bytes: the file for build ID %s has %q", id, got.ID)
	}
	return nil
}
