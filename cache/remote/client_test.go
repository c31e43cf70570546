package remote

import (
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

func setKeys(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "key")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "SECRET")
}

func writeProfile(t *testing.T, settings string) {
	t.Helper()
	writeFile(t, os.Getenv("AWS_CONFIG_FILE"), "[default]\n"+settings)
}

func TestBucketIsFollowedToItsRegion(t *testing.T) {
	for name, redirect := range map[string]http.HandlerFunc{
		"header": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-3")
			refuse(http.StatusMovedPermanently, "PermanentRedirect")(w, r)
		},
		"message": func(w http.ResponseWriter, _ *http.Request) {
			const message = "the region 'us-east-1' is wrong; expecting 'eu-west-3'"
			http.Error(w, "<Error><Code>AuthorizationHeaderMalformed</Code><Message>"+message+"</Message></Error>", http.StatusBadRequest)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s3 := new(fakeS3)
			var redirects atomic.Int64
			b := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if strings.Contains(r.Header.Get("Authorization"), "/eu-west-3/s3/") {
					s3.ServeHTTP(w, r)
					return
				}
				redirects.Add(1)
				redirect(w, r)
			}), nil)
			setKeys(t)
			wantMiss(t, b)
			wantPut(t, b, "a", "content", true)
			if got := redirects.Load(); got != 1 {
				t.Errorf("%d requests went to the wrong region, want 1", got)
			}
		})
	}
}

func TestRequestsSuitOtherServers(t *testing.T) {
	s3 := new(fakeS3)
	b := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signature := r.Header.Get("Authorization")
		if signature == "" || strings.Contains(signature, "accept-encoding") || strings.Contains(signature, "checksum") {
			t.Errorf("%s is signed as %q", r.Method, signature)
		}
		s3.ServeHTTP(w, r)
	}), nil)
	setKeys(t)
	wantPut(t, b, "a", "content", true)
	wantGet(t, b, "a", "content")
}

func TestBusyServerIsAskedAgain(t *testing.T) {
	var requests atomic.Int64
	b := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		refuse(http.StatusServiceUnavailable, "SlowDown")(w, r)
	}), nil)
	if _, err := b.Get(t.Context(), "a"); err == nil || !strings.HasSuffix(err.Error(), `503 "SlowDown"`) {
		t.Errorf("got %v, want the server's status", err)
	}
	if got := requests.Load(); got != 6 {
		t.Errorf("the server got %d requests, want 6", got)
	}
}

func TestKeysInTheEnvironmentNeedNoProfile(t *testing.T) {
	for name, spoil := range map[string]func(*testing.T){
		"absent":    func(t *testing.T) { t.Setenv("AWS_PROFILE", "absent") },
		"unusable":  func(t *testing.T) { writeProfile(t, "role_arn = arn:aws:iam::1:role/r\nsource_profile = absent") },
		"of Amazon": func(t *testing.T) { writeProfile(t, "use_fips_endpoint = true\nuse_dualstack_endpoint = true") },
	} {
		t.Run(name, func(t *testing.T) {
			s3 := new(fakeS3)
			b := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				signature := r.Header.Get("Authorization")
				if !strings.Contains(signature, "Credential=key/") || !strings.Contains(signature, "/eu-west-3/s3/") {
					t.Errorf("%s is signed as %q", r.Method, signature)
				}
				s3.ServeHTTP(w, r)
			}), nil)
			setKeys(t)
			t.Setenv("AWS_REGION", "eu-west-3")
			spoil(t)
			wantPut(t, b, "a", "content", true)
		})
	}
}
