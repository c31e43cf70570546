package remote

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
)

// An issuer is a container's endpoint that gives out key1, key2 and so on,
// and a bucket that takes those keys until they are revoked.
type issuer struct {
	lifetime        time.Duration
	issued, revoked atomic.Int64
	down            atomic.Bool
}

func (i *issuer) issue(w http.ResponseWriter, _ *http.Request) {
	if i.down.Load() {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	expiry := time.Now().Add(i.lifetime).Format(time.RFC3339)
	fmt.Fprintf(w, `{"AccessKeyId": "key%d", "SecretAccessKey": "SECRET", "Token": "SECRET", "Expiration": %q}`, i.issued.Add(1), expiry)
}

func (i *issuer) serveBucket(w http.ResponseWriter, r *http.Request) {
	var key int64
	_, _ = fmt.Sscanf(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential=key%d/", &key) // any other is key0
	if key <= i.revoked.Load() {
		refuse(http.StatusBadRequest, codeExpiredToken)(w, r)
		return
	}
	refuse(http.StatusNotFound, codeNoSuchKey)(w, r)
}

func (i *issuer) open(t *testing.T) *Bucket {
	t.Helper()
	b := serve(t, http.HandlerFunc(i.serveBucket), nil)
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", listen(t, http.HandlerFunc(i.issue)))
	return b
}

func (i *issuer) wantIssued(t *testing.T, want int64) {
	t.Helper()
	if got := i.issued.Load(); got != want {
		t.Errorf("%d keys were issued, want %d", got, want)
	}
}

func TestKeysAreSharedUntilTheBucketRefusesThem(t *testing.T) {
	i := &issuer{lifetime: time.Hour}
	b := i.open(t)
	missTogether := func() {
		var readers sync.WaitGroup
		for range 8 {
			readers.Go(func() { wantMiss(t, b) })
		}
		readers.Wait()
	}
	missTogether()
	i.wantIssued(t, 1)
	i.revoked.Store(1)
	missTogether()
	i.wantIssued(t, 2)
}

func TestKeysAreRenewedBeforeTheyExpire(t *testing.T) {
	i := &issuer{lifetime: 2 * time.Minute}
	b := i.open(t)
	wantMiss(t, b)
	wantMiss(t, b)
	i.wantIssued(t, 2)

	// Keys outlast their source, which is blamed once they are refused.
	i.down.Store(true)
	wantMiss(t, b)
	i.revoked.Store(2)
	wantFailure(t, b, errNoCredentials.Error())
}

func TestRenewedFileIsReadAgain(t *testing.T) {
	i := new(issuer)
	b := serve(t, http.HandlerFunc(i.serveBucket), nil)
	writeKey := func(key string) {
		writeFile(t, os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), "[default]\naws_secret_access_key = SECRET\naws_access_key_id = "+key)
	}
	writeKey("key1")
	wantMiss(t, b)
	i.revoked.Store(1)
	wantFailure(t, b, errExpired.Error())
	writeKey("key2")
	wantMiss(t, b)
}

// refuseRole answers as STS does.
func refuseRole(code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, "<ErrorResponse><Error><Code>%s</Code><Message>SECRET</Message></Error></ErrorResponse>", code)
	}
}

func neverAnswer(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // until then, the server does not notice that the client has gone
	<-r.Context().Done()
}

func TestFailedSourceIsNamedAndLeftAlone(t *testing.T) {
	token := filepath.Join(t.TempDir(), "token")
	writeFile(t, token, "SECRET")
	const (
		keys    = "source_profile = keys\n[profile keys]\naws_access_key_id = key\naws_secret_access_key = SECRET"
		account = "sso_account_id = 1\nsso_role_name = r\n"
		portal  = "sso_region = eu-west-3\nsso_start_url = own"
	)
	webIdentity := role + "web_identity_token_file = " + token
	for name, c := range map[string]struct {
		profile  string
		service  http.HandlerFunc
		requests int64
		cause    string
	}{
		"process":         {"credential_process = echo SECRET", nil, 0, "credential_process failed"},
		"refused role":    {role + keys, refuseRole("AccessDenied"), 1, `it answered "AccessDenied"`},
		"expired keys":    {role + keys, refuseRole("ExpiredToken"), 4, "the credentials have expired"},
		"busy":            {role + keys, refuseRole("Throttling"), 4, `it answered "Throttling"`},
		"silent":          {role + keys, neverAnswer, 1, "it is too slow"},
		"expired token":   {webIdentity, refuseRole("ExpiredTokenException"), 1, "the login has expired: the web identity token"},
		"absent token":    {webIdentity + ".absent", nil, 0, "its token is absent"},
		"SSO session":     {account + "sso_session = own\n[sso-session own]\n" + portal, nil, 0, "the login has expired: run aws sso login"},
		"SSO, older form": {account + portal, nil, 0, "the login has expired: run aws sso login"},
		"console login":   {"login_session = own", nil, 0, "the login has expired: run aws login"},
	} {
		t.Run(name, func(t *testing.T) {
			var log strings.Builder
			var requests atomic.Int64
			b := serve(t, new(fakeS3), slog.New(slog.NewTextHandler(&log, nil)))
			service := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				c.service(w, r)
			}))
			for _, id := range []string{"STS", "SSO", "SSO_OIDC", "SIGNIN"} {
				t.Setenv("AWS_ENDPOINT_URL_"+id, service)
			}
			writeProfile(t, c.profile)
			writeExpiredLogin(t, "own")

			wantFailure(t, b, c.cause)
			wantFailure(t, b, c.cause)
			if got := requests.Load(); got != c.requests {
				t.Errorf("%d requests were sent, want %d", got, c.requests)
			}
			if got := log.String(); strings.Count(got, "\n") != 1 || strings.Contains(got, "SECRET") {
				t.Errorf("want one warning and no secret:\n%s", got)
			}
		})
	}
}

func writeExpiredLogin(t *testing.T, session string) {
	t.Helper()
	path, err := ssocreds.StandardCachedTokenFilepath(session)
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, path, `{"accessToken": "SECRET", "expiresAt": "2001-01-01T00:00:00Z"}`)
}

func TestUnreachableContainerEndpointIsNamed(t *testing.T) {
	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	defer untrusted.Close()
	silent := listen(t, http.HandlerFunc(neverAnswer))
	reset := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	for url, cause := range map[string]string{untrusted.URL: "unknown authority", silent: "it is too slow", reset: "the connection failed"} {
		b := serve(t, new(fakeS3), nil)
		t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", url+"/SECRET")
		wantFailure(t, b, cause)
	}
}
