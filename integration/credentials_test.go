package integration

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
)

// The credential services here give out the one key whose signatures startS3's server accepts.
const (
	roleARN   = "arn:aws:iam::1:role/symbols"
	keyExpiry = "2100-01-01T00:00:00Z"
)

// serveSTS grants the role to the key "base", and to the secret as a web identity token.
func serveSTS(w http.ResponseWriter, r *http.Request) {
	isKnown := strings.Contains(r.Header.Get("Authorization"), "Credential=base/") || r.FormValue("WebIdentityToken") == secret
	if !isKnown || r.FormValue("RoleArn") != roleARN {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials>
		<AccessKeyId>key</AccessKeyId><SecretAccessKey>%s</SecretAccessKey><SessionToken></SessionToken><Expiration>%s</Expiration>
		</Credentials></%[1]sResult></%[1]sResponse>`, r.FormValue("Action"), secret, keyExpiry)
}

func serveContainerKeys(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprintf(w, `{"AccessKeyId": "key", "SecretAccessKey": %q, "Expiration": %q}`, secret, keyExpiry)
}

// startTLS serves a handler with a certificate that the file bundle.pem vouches for.
func (w *world) startTLS(handler http.Handler) (url string) {
	w.t.Helper()
	server := httptest.NewTLSServer(handler)
	w.t.Cleanup(server.Close)
	w.Write("bundle.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return server.URL
}

func TestSourcesOfCredentials(t *testing.T) {
	t.Parallel()
	f := buildFleet(t, 1)
	_, url := f.startS3("--region eu-west-3")
	// No region is set yet, so the server has to name it.
	f.wantIn("gsymfs warm whole --cache publisher", "1 uploaded")

	s3 := f.startTLS(f.startProxy(url))
	sts := f.startTLS(http.HandlerFunc(serveSTS))
	container := httptest.NewServer(requireToken(serveContainerKeys))
	t.Cleanup(container.Close)
	f.Write("token", []byte(secret))
	f.Write("aws-config", fmt.Appendf(nil, `[profile base]
aws_access_key_id = base
aws_secret_access_key = %s
[profile role]
role_arn = %s
source_profile = base
region = eu-west-3
endpoint_url = %s
[profile web]
role_arn = %[2]s
web_identity_token_file = token
`, secret, roleARN, s3))
	f.setenv("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_CA_BUNDLE=bundle.pem", "AWS_ENDPOINT_URL="+s3, "AWS_ENDPOINT_URL_STS="+sts)

	inContainer := "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + container.URL
	for i, settings := range []string{
		"AWS_PROFILE=role AWS_ENDPOINT_URL=",
		"AWS_PROFILE=web",
		"AWS_WEB_IDENTITY_TOKEN_FILE=token AWS_ROLE_ARN=" + roleARN,
		inContainer + " AWS_CONTAINER_AUTHORIZATION_TOKEN=" + secret,
		inContainer + " AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=token",
	} {
		f.wantIn(fmt.Sprintf("%s gsymfs lookup src/0 %s --cache fresh%d", settings, f.call, i), "/src/app.c:6")
	}

	f.setenv("AWS_PROFILE=role")
	host := fmt.Sprint("127.0.0.1:", f.freePort())
	m := f.mount("--verbose --metrics", host)
	f.want("cat mnt/0/lookup/"+f.call, appFrames)
	f.wantNoSecret("info", f.Run("cat mnt/0/info"))
	metrics, err := get("http://" + host + "/metrics")
	f.check(err)
	f.wantNoSecret("the metrics", metrics)
	m.stop(syscall.SIGTERM)
	f.wantNoSecret("the log", m.output())
}

func TestSilentSourceOfCredentialsCostsOneWait(t *testing.T) {
	t.Parallel()
	f := newS3Fleet(t, 3)
	f.proxy.serve(neverAnswer)
	f.setenv("AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_CONTAINER_CREDENTIALS_FULL_URI="+f.proxy.URL)
	m := f.mountAt("whole", "mnt")
	for i := range 3 {
		f.want(fmt.Sprintf("cat mnt/%d/lookup/%s", i, f.call), appFrames)
	}
	m.stopWithWarning("the credentials did not come in 3s")
	f.proxy.wantGets(1)
}
