package remote

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/gsymfs/gsymfs/internal/outage"
)

// Neither quotes the URL that it refuses, which can hold a password.
var (
	errLocation = errors.New("the remote cache's URL must be s3://BUCKET/PREFIX; a server's address goes in AWS_ENDPOINT_URL")
	errEndpoint = errors.New("AWS_ENDPOINT_URL must be http://HOST[:PORT] or https://HOST[:PORT]")
)

// Open prepares to use s3://BUCKET/PREFIX, and sends nothing yet. The server and
// the credentials come from the AWS_* variables and the shared credentials file.
// Failed transfers are reported to log, unless it is nil.
func Open(location string, log *slog.Logger) (*Bucket, error) {
	name, prefix, err := parseLocation(location)
	if err != nil {
		return nil, err
	}
	endpoint, region, err := endpointFromEnv()
	if err != nil {
		return nil, err
	}
	b := &Bucket{name: name, prefix: prefix}
	b.server = outage.NewServer(b.String(), endpoint, log)
	// There is no IAM provider, which would ask the instance-metadata address.
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}
	b.client, err = minio.New(endpoint.Host, &minio.Options{
		Creds:      credentials.NewChainCredentials(providers),
		Secure:     endpoint.Scheme == "https",
		Region:     region,
		Transport:  b.server,
		MaxRetries: 2, // it takes a second request to follow a bucket to its region
	})
	if err != nil {
		return nil, fmt.Errorf("AWS_ENDPOINT_URL: %w", err)
	}
	return b, nil
}

func parseLocation(location string) (bucket, prefix string, err error) {
	u, err := url.Parse(strings.TrimSpace(location))
	if err != nil || u.Scheme != "s3" || u.User != nil || u.RawQuery != "" {
		return "", "", errLocation
	}
	if s3utils.CheckValidBucketName(u.Host) != nil {
		return "", "", errLocation
	}
	return u.Host, strings.Trim(u.Path, "/"), nil
}

// endpointFromEnv returns the server, and the region if it is known.
func endpointFromEnv() (endpoint *url.URL, region string, err error) {
	custom := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	endpoint, err = url.Parse(cmp.Or(strings.TrimSpace(custom), "https://s3.amazonaws.com"))
	if err != nil {
		return nil, "", errEndpoint
	}
	isHTTP := endpoint.Scheme == "http" || endpoint.Scheme == "https"
	if !isHTTP || endpoint.Host == "" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, "", errEndpoint
	}
	region = cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	if region == "" && custom != "" {
		region = "us-east-1" // saves a request, and servers other than Amazon's default to it
	}
	return endpoint, region, nil
}
