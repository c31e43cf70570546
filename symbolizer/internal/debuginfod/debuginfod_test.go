package debuginfod

import (
	"strings"
	"testing"
	"time"

	"github.com/gsymfs/gsymfs/internal/outage"
)

func TestPolicyFromEnv(t *testing.T) {
	for _, c := range []struct {
		timeout, retries string
		want             outage.Policy
	}{
		{"", "", outage.Policy{Timeout: 90 * time.Second, Retries: 2}},
		{"soon", "some", outage.Policy{Timeout: 90 * time.Second, Retries: 2}},
		{"5", "7", outage.Policy{Timeout: 5 * time.Second, Retries: 7}},
		{"0", "-1", outage.Policy{Timeout: outage.NoTimeout}},
	} {
		t.Setenv("DEBUGINFOD_TIMEOUT", c.timeout)
		t.Setenv("DEBUGINFOD_RETRY_LIMIT", c.retries)
		if got := policyFromEnv(); got != c.want {
			t.Errorf("%q and %q gave %+v", c.timeout, c.retries, got)
		}
	}
}

func TestServerList(t *testing.T) {
	c, err := New(strings.Fields("ima:enforcing https://me:secret@127.0.0.1/a/ ima:ignore file:///b/ file://localhost/c"), nil)
	if err != nil || c.String() != "https://127.0.0.1/a file:///b file:///c" {
		t.Errorf("got %v; error %v", c, err)
	}
	if c, err := New([]string{"ima:ignore"}, nil); c != nil || err != nil {
		t.Errorf("a list with no URL gave %v; error %v", c, err)
	}
	for _, word := range []string{"127.0.0.1", "file://relative/path", "file:", "ftp://127.0.0.1", "http:///path"} {
		if _, err := New([]string{word}, nil); err == nil {
			t.Errorf("%s is accepted", word)
		}
	}
}
