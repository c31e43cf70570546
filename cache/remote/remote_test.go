package remote

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
)

// TestMain makes a loopback server the proxy for all other hosts, so that not even a fault leads to Amazon.
func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	os.Setenv("HTTP_PROXY", proxy.URL)
	os.Setenv("HTTPS_PROXY", proxy.URL)
	os.Setenv("NO_PROXY", "localhost")
	m.Run()
}

// A fakeS3 serves objects from memory, by their path.
type fakeS3 struct {
	objects sync.Map
}

func (s *fakeS3) object(path string) []byte {
	stored, _ := s.objects.Load(path)
	data, _ := stored.([]byte)
	return data
}

func (s *fakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPut {
		data, _ := io.ReadAll(r.Body) // a short object fails the test that reads it
		s.objects.Store(r.URL.Path, data)
		return
	}
	data := s.object(r.URL.Path)
	if data == nil {
		refuse(http.StatusNotFound, "NoSuchKey")(w, r)
		return
	}
	w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
	_, _ = w.Write(data)
}

// refuse answers every request with an S3 error.
func refuse(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>SECRET is wrong</Message></Error>", code)
	}
}

// setEndpoint leaves the environment with an endpoint and no credentials.
// Instance metadata is at a loopback server that fails the test.
func setEndpoint(t *testing.T, url string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			unsetenv(t, name)
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(home, "credentials"))
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(home, "config"))
	t.Setenv("AWS_ENDPOINT_URL", url)

	metadata := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("instance metadata was asked for")
	}))
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata)
}

// unsetenv removes a variable, since the SDK tells some empty ones from absent ones.
func unsetenv(t *testing.T, name string) {
	t.Setenv(name, "") // restores it after the test
	os.Unsetenv(name)
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T, handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// serve opens s3://bucket/prefix on a loopback server.
func serve(t *testing.T, handler http.Handler, log *slog.Logger) *Bucket {
	t.Helper()
	setEndpoint(t, listen(t, handler))
	return open(t, log)
}

func open(t *testing.T, log *slog.Logger) *Bucket {
	t.Helper()
	b, err := Open("s3://bucket/prefix/", log)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func wantPut(t *testing.T, b *Bucket, name, content string, wantSent bool) {
	t.Helper()
	if sent, err := b.Put(t.Context(), name, []byte(content)); sent != wantSent || err != nil {
		t.Fatalf("Put(%q) = %v, %v; want %v", name, sent, err, wantSent)
	}
}

func wantGet(t *testing.T, b *Bucket, name, want string) {
	t.Helper()
	f, err := b.Get(t.Context(), name)
	if f == nil {
		t.Fatalf("Get(%q) found nothing; error %v", name, err)
	}
	defer f.Close()
	if got, err := io.ReadAll(f); string(got) != want {
		t.Errorf("Get(%q) gave %q, want %q; error %v", name, got, want, err)
	}
}

func wantMiss(t *testing.T, b *Bucket) {
	t.Helper()
	if f, err := b.Get(t.Context(), "absent"); f != nil || err != nil {
		t.Errorf("got %v and %v, want a miss", f, err)
	}
}

// wantFailure checks that a download fails for a cause, and shows no secret.
func wantFailure(t *testing.T, b *Bucket, cause string) {
	t.Helper()
	_, err := b.Get(t.Context(), "a")
	if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v, want %q and no secret", err, cause)
	}
}

func TestObjectIsUploadedOnce(t *testing.T) {
	b := serve(t, new(fakeS3), nil)
	wantMiss(t, b)
	wantPut(t, b, "a", "content", true)
	wantPut(t, b, "a", "content", false)
	wantGet(t, b, "a", "content")
}

// Other versions read what this one writes.
func TestObjectFormat(t *testing.T) {
	s3 := new(fakeS3)
	wantPut(t, serve(t, s3, nil), "v2/a", "content", true)
	object := s3.object("/bucket/prefix/v2/a")
	if len(object) < sha256.Size {
		t.Fatalf("the object is %q", object)
	}
	sum, compressed := object[:sha256.Size], object[sha256.Size:]
	if want := sha256.Sum256(append([]byte("v2/a\x00"), compressed...)); !slices.Equal(sum, want[:]) {
		t.Errorf("its hash is %x, want %x", sum, want)
	}
	if got, err := zstd.DecodeTo(nil, compressed); string(got) != "content" {
		t.Errorf("it holds %q; error %v", got, err)
	}
}

func TestDamagedObjectIsRefusedAndReplaced(t *testing.T) {
	good, err := pack("a", []byte("content"))
	if err != nil {
		t.Fatal(err)
	}
	misplaced, err := pack("b", []byte("content"))
	if err != nil {
		t.Fatal(err)
	}
	for name, object := range map[string][]byte{
		"empty":         {},
		"cut off":       good[:len(good)-1],
		"changed":       slices.Concat([]byte{^good[0]}, good[1:]),
		"of other name": misplaced,
	} {
		t.Run(name, func(t *testing.T) {
			s3 := new(fakeS3)
			s3.objects.Store("/bucket/prefix/a", object)
			b := serve(t, s3, nil)
			if f, err := b.Get(t.Context(), "a"); f != nil || !errors.Is(err, errDamaged) {
				t.Fatalf("got %v and %v, want errDamaged", f, err)
			}
			wantPut(t, b, "a", "content", true)
			wantGet(t, b, "a", "content")
			wantPut(t, b, "a", "content", false)
		})
	}
}

func TestARefusalOfUnsignedRequestsSaysSo(t *testing.T) {
	b := serve(t, refuse(http.StatusForbidden, "AccessDenied"), nil)
	_, getErr := b.Get(t.Context(), "a")
	_, putErr := b.Put(t.Context(), "a", []byte("content"))
	if !errors.Is(getErr, errUnsigned) || !errors.Is(putErr, errUnsigned) {
		t.Errorf("Get gave %v, and Put %v", getErr, putErr)
	}
}

func TestRefusalsNameTheCauseButNoSecret(t *testing.T) {
	for _, c := range []struct {
		status   int
		code     string
		get, put string
	}{
		{http.StatusNotFound, "NoSuchBucket", "the bucket does not exist", "the bucket does not exist"},
		{http.StatusForbidden, "AccessDenied", "lack s3:ListBucket", "they may be read-only"},
		{http.StatusForbidden, "InvalidAccessKeyId", "refused (InvalidAccessKeyId)", "refused (InvalidAccessKeyId)"},
		{http.StatusForbidden, "", "lack s3:ListBucket", "they may be read-only"},
		{http.StatusBadRequest, "ExpiredToken", "the credentials have expired", "the credentials have expired"},
		{http.StatusMovedPermanently, "PermanentRedirect", "another region: set AWS_REGION", "another region: set AWS_REGION"},
		{http.StatusBadRequest, "Odd", `answered 400 "Odd"`, `answered 400 "Odd"`},
	} {
		t.Run(c.code, func(t *testing.T) {
			var log strings.Builder
			b := serve(t, refuse(c.status, c.code), slog.New(slog.NewTextHandler(&log, nil)))
			setKeys(t)
			if _, err := b.Get(t.Context(), "a"); err == nil || !strings.HasSuffix(err.Error(), c.get) {
				t.Errorf("Get gave %v, want %q", err, c.get)
			}
			if _, err := b.Put(t.Context(), "a", []byte("content")); err == nil || !strings.HasSuffix(err.Error(), c.put) {
				t.Errorf("Put gave %v, want %q", err, c.put)
			}
			if log.Len() == 0 || strings.Contains(log.String(), "SECRET") {
				t.Errorf("the log is %q", &log)
			}
		})
	}
}

func TestOpenChecksItsURLs(t *testing.T) {
	const endpoint = "http://127.0.0.1:9000" // Open sends nothing
	for _, c := range []struct {
		location, endpoint string
		want               error
	}{
		{" s3://bucket ", endpoint + "/", nil},
		{"bucket/prefix", endpoint, errLocation},
		{"s3://key:password@bucket", endpoint, errLocation},
		{"s3://bucket?region=here", endpoint, errLocation},
		{"s3://b", endpoint, errLocation},
		{"s3://127.0.0.1/bucket", endpoint, errLocation},
		{"s3://localhost:9000/bucket", endpoint, errLocation},
		{"s3://bucket", "127.0.0.1:9000", errEndpoint},
		{"s3://bucket", "ftp://127.0.0.1", errEndpoint},
		{"s3://bucket", endpoint + "/bucket", errEndpoint},
	} {
		setEndpoint(t, c.endpoint)
		if _, err := Open(c.location, nil); !errors.Is(err, c.want) {
			t.Errorf("%q at %q gave %v, want %v", c.location, c.endpoint, err, c.want)
		}
	}
}
