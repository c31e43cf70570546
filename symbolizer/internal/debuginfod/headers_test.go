package debuginfod

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParseHeaders(t *testing.T) {
	got, err := parseHeaders("\uFEFFAuthorization: Bearer a:b\r\n\r\n \t\nx-team:one\n  X-Team: \tzwölf\t2 ")
	want := http.Header{"Authorization": {"Bearer a:b"}, "X-Team": {"one", "zwölf\t2"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("error %v; headers (-want +got):\n%s", err, diff)
	}
	for _, line := range []string{"SECRET", ": SECRET", "SECRET:", "SECRET: \r", "Bearer SECRET: a", "A: SECRET\rB: b", "A: SECRET\x00"} {
		if _, err := parseHeaders("A: a\n\n" + line); err == nil || err.Error() != "line 3 must be NAME: VALUE" {
			t.Errorf("%q gave %v", line, err)
		}
	}
}

func setHeaders(t *testing.T, text string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "headers")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(headersVariable, path)
}

func serve(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func newClient(t *testing.T, url string) *Client {
	t.Helper()
	c, err := New([]string{url}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestHeadersStayWithTheirServer(t *testing.T) {
	seen := make(chan string, 3)
	note := func(r *http.Request) { seen <- r.Header.Get("Authorization") + "," + r.Header.Get("X-Token") }
	other := serve(t, func(w http.ResponseWriter, r *http.Request) {
		note(r)
		http.NotFound(w, r)
	})
	c := newClient(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		note(r)
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, other, http.StatusFound)
			return
		}
		http.Redirect(w, r, "/moved", http.StatusFound)
	}))
	for _, token := range []string{"first", "renewed"} {
		setHeaders(t, "Authorization: Bearer\nX-Token: "+token)
		if _, err := c.Fetch(t.Context(), "id"); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("got %v, want a miss", err)
		}
		got := []string{<-seen, <-seen, <-seen}
		if diff := cmp.Diff([]string{"Bearer," + token, "Bearer," + token, ","}, got); diff != "" {
			t.Errorf("headers of each request (-want +got):\n%s", diff)
		}
	}
}

func TestHostHeaderIsSent(t *testing.T) {
	c := newClient(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Host == "symbols.test" {
			http.NotFound(w, r)
		}
	}))
	setHeaders(t, "Host: symbols.test")
	if _, err := c.Fetch(t.Context(), "id"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want that host's miss", err)
	}
}

func TestAbsentHeadersFileIsNotAMiss(t *testing.T) {
	c := newClient(t, serve(t, http.NotFound))
	t.Setenv(headersVariable, filepath.Join(t.TempDir(), "absent"))
	_, err := c.Fetch(t.Context(), "id")
	if err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), headersVariable+": open ") {
		t.Errorf("got %v, want a failure that names the variable", err)
	}
}
