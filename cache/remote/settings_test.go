package remote

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

const role = "role_arn = arn:aws:iam::1:role/r\n"

func TestProfileNamesTheServer(t *testing.T) {
	s3 := listen(t, new(fakeS3))
	wrong := listen(t, refuse(http.StatusBadRequest, "WrongServer"))
	for name, c := range map[string]struct{ variable, profile string }{
		"for every service": {"", "endpoint_url = " + s3},
		"for S3":            {"", "endpoint_url = " + wrong + "\nservices = own\n[services own]\ns3 =\n  endpoint_url = " + s3},
		"after a variable":  {s3, "endpoint_url = " + wrong},
	} {
		t.Run(name, func(t *testing.T) {
			setEndpoint(t, c.variable)
			if c.variable == "" {
				unsetenv(t, "AWS_ENDPOINT_URL")
			}
			writeProfile(t, c.profile)
			wantMiss(t, open(t, nil))
		})
	}
}

func TestServerInTheProfileIsChecked(t *testing.T) {
	setEndpoint(t, "")
	writeProfile(t, "endpoint_url = me:SECRET@127.0.0.1")
	wantFailure(t, open(t, nil), errEndpoint.Error())
}

func TestServerInTheProfileCanBeIgnored(t *testing.T) {
	setEndpoint(t, "")
	t.Setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true")
	writeProfile(t, "endpoint_url = http://127.0.0.1:9000")
	settings, err := loadSettings(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := new(client).chooseEndpoint(settings); got != nil || err != nil {
		t.Errorf("got %v and %v, want no server of its own", got, err)
	}
}

func TestProfileNamesTheRegion(t *testing.T) {
	b := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if signature := r.Header.Get("Authorization"); !strings.Contains(signature, "/eu-west-3/s3/") {
			t.Errorf("the request is signed as %q", signature)
		}
		http.NotFound(w, r)
	}), nil)
	setKeys(t)
	writeProfile(t, "region = eu-west-3")
	wantMiss(t, b)
}

func TestCABundle(t *testing.T) {
	server := httptest.NewTLSServer(new(fakeS3))
	defer server.Close()
	good := filepath.Join(t.TempDir(), "good.pem")
	writeFile(t, good, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	bad := filepath.Join(t.TempDir(), "bad.pem")
	writeFile(t, bad, "SECRET")

	for name, c := range map[string]struct{ variable, profile, cause string }{
		"in the variable":     {variable: good},
		"in the profile":      {profile: "ca_bundle = " + good},
		"none":                {cause: "unknown authority"},
		"not PEM":             {profile: "ca_bundle = " + bad, cause: "CA bundle"},
		"absent":              {profile: "ca_bundle = " + bad + ".absent", cause: "no such file"},
		"with a poor profile": {variable: good, profile: role + "source_profile = absent", cause: "read the AWS settings"},
	} {
		t.Run(name, func(t *testing.T) {
			setEndpoint(t, server.URL)
			setKeys(t)
			t.Setenv("AWS_CA_BUNDLE", c.variable)
			writeProfile(t, c.profile)
			if c.cause == "" {
				wantMiss(t, open(t, nil))
			} else {
				wantFailure(t, open(t, nil), c.cause)
			}
		})
	}
}

// The server that setEndpoint starts fails the test if it is asked.
func TestNoSettingTurnsOnInstanceMetadata(t *testing.T) {
	openWith := func(profile string) *Bucket {
		b := serve(t, new(fakeS3), nil)
		t.Setenv("AWS_EC2_METADATA_DISABLED", "false")
		writeProfile(t, profile)
		return b
	}
	wantMiss(t, openWith(""))
	wantMiss(t, openWith("defaults_mode = auto"))
	wantFailure(t, openWith(role+"credential_source = Ec2InstanceMetadata"), errNoMetadata.Error())
}
