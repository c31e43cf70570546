package integration

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
)

// Every server here is the test's own, on the loopback address.

// secret is the password of every server. It must reach no log.
const secret = "s3cr3t-w0rd"

func (w *world) wantNoSecret(name, text string) {
	w.t.Helper()
	if strings.Contains(text, secret) {
		w.t.Errorf("%s shows the secret:\n%s", name, text)
	}
}

func (w *world) freePort() int {
	w.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.check(err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// get returns the body of the response to a GET, whatever its status.
func get(url string) (string, error) {
	response, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// startS3 serves the folder s3/symbols as a bucket, and makes its prefix "team" the world's remote cache.
// The flags are versitygw's.
func (w *world) startS3(flags ...string) (s3 *process, url string) {
	w.t.Helper()
	host := fmt.Sprint("127.0.0.1:", w.freePort())
	url = "http://" + host
	w.Run("mkdir -p s3/symbols")
	s3 = w.start(fmt.Sprintf("versitygw --access key --secret %s --port %s %s posix %s", secret, host, strings.Join(flags, " "), w.Join("s3")))
	w.until("the S3 server answers", func() bool {
		_, err := get(url)
		return err == nil
	})
	w.setenv("AWS_ENDPOINT_URL="+url, "AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY="+secret, "GSYMFS_REMOTE_CACHE=s3://symbols/team")
	// Not even a fault in the program may lead it to the user's settings, to real instance metadata, or to Amazon.
	w.setenv("AWS_CONFIG_FILE="+w.Join("aws-config"), "AWS_EC2_METADATA_SERVICE_ENDPOINT="+url, "HTTPS_PROXY="+url, "NO_PROXY=localhost")
	return s3, url
}

// startDebuginfod serves a folder, and waits until that many files are indexed.
func (w *world) startDebuginfod(dir string, files int) (url string) {
	w.t.Helper()
	port := w.freePort()
	url = fmt.Sprint("http://127.0.0.1:", port)
	w.Run("gcc -shared -fPIC loopback.c -o loopback.so")
	w.start(fmt.Sprintf("env LD_PRELOAD=$PWD/loopback.so debuginfod -d :memory: -p %d -F %s", port, dir))
	w.until("debuginfod has scanned", func() bool {
		metrics, err := get(url + "/metrics")
		return err == nil && strings.Contains(metrics, fmt.Sprintf(`found_debuginfo_total{source="files"} %d`, files))
	})
	w.wantOnlyLoopback(port)
	return url
}

// wantOnlyLoopback checks that nothing listens on a port at any address but 127.0.0.1.
func (w *world) wantOnlyLoopback(port int) {
	w.t.Helper()
	const listening, loopback = "0A", "0100007F:" // as proc_net_tcp(5) writes them
	for line := range strings.Lines(w.Run("cat /proc/net/tcp*")) {
		fields := strings.Fields(line)
		address, state := fields[1], fields[3]
		if state == listening && strings.HasSuffix(address, fmt.Sprintf(":%04X", port)) && !strings.Contains(address, loopback) {
			w.t.Errorf("a server listens at %s", address)
		}
	}
}
