package remote

import (
	"cmp"
	"errors"
	"log/slog"
	"net/netip"
	"net/url"
	"os"
	"strings"
)

// Neither quotes the URL that it refuses, which can hold a password.
var (
	errLocation = errors.New("the remote cache's URL must be s3://BUCKET/PREFIX, with a BUCKET of three letters or more; a server's address goes in AWS_ENDPOINT_URL")
	errEndpoint = errors.New("a profile's endpoint_url or AWS_ENDPOINT_URL must be http://HOST[:PORT] or https://HOST[:PORT]")
)

// Open prepares to use s3://BUCKET/PREFIX, and reads and sends nothing yet. The server
// and the credentials come from the AWS_* variables and the shared files that they name.
// Failed transfers are reported to log, unless it is nil.
func Open(location string, log *slog.Logger) (*Bucket, error) {
	name, prefix, err := parseLocation(location)
	if err != nil {
		return nil, err
	}
	endpoint, err := endpointFromEnv()
	if err != nil {
		return nil, err
	}
	b := &Bucket{name: name, prefix: prefix}
	b.client = newClient(b.String(), endpoint, log)
	return b, nil
}

func parseLocation(location string) (bucket, prefix string, err error) {
	u, err := url.Parse(strings.TrimSpace(location))
	if err != nil || u.Scheme != "s3" || u.User != nil || u.RawQuery != "" || !isBucketName(u.Host) {
		return "", "", errLocation
	}
	return u.Host, strings.Trim(u.Path, "/"), nil
}

// isBucketName tells a bucket from a server's address. The finer rules are the server's.
func isBucketName(host string) bool {
	const shortest = 3
	address, _ := netip.ParseAddr(host) // it is invalid after an error
	return len(host) >= shortest && !address.IsValid() && !strings.Contains(host, ":")
}

// endpointFromEnv returns the server that the variables name, or nil.
func endpointFromEnv() (*url.URL, error) {
	return parseEndpoint(cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")))
}

// parseEndpoint returns nil for a blank setting.
func parseEndpoint(setting string) (*url.URL, error) {
	custom := strings.TrimSpace(setting)
	if custom == "" {
		return nil, nil
	}
	u, err := url.Parse(custom)
	if err != nil {
		return nil, errEndpoint
	}
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	if !isHTTP || u.Host == "" || strings.Trim(u.Path, "/") != "" {
		return nil, errEndpoint
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}
