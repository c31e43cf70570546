// Package remote shares conversions between machines through an S3 bucket.
//
// An object's name follows from its content, so it is never changed, and its
// bytes carry a SHA-256 against damage. That proves nothing about who wrote it:
// whoever can write to the bucket decides the answers.
//
// A Bucket is safe for concurrent use.
package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/outage"
)

var (
	// patient waits as long as the AWS command line and minio's client do. Minio sends
	// each request up to twice, so a status such as 503 is met six times.
	patient = outage.Policy{Timeout: time.Minute, Retries: 2}
	// hasty is for what can be converted in about the time.
	hasty = outage.Policy{Timeout: 3 * time.Second, Retries: 1}
)

// A Bucket is a prefix in an S3 bucket.
type Bucket struct {
	client       *minio.Client
	server       *outage.Server
	name, prefix string

	damaged sync.Map // names of objects that Put should replace
}

// Open prepares to use s3://BUCKET/PREFIX, and sends nothing yet. The server and
// the credentials come from the AWS_* variables and the shared credentials file.
func Open(location string, log *slog.Logger) (*Bucket, error) {
	u, err := url.Parse(strings.TrimSpace(location))
	if err != nil || u.Scheme != "s3" || u.User != nil || u.RawQuery != "" || s3utils.CheckValidBucketName(u.Host) != nil {
		return nil, errors.New("the remote cache's URL must be s3://BUCKET/PREFIX; a server's address goes in AWS_ENDPOINT_URL")
	}
	custom := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	endpoint, err := url.Parse(cmp.Or(strings.TrimSpace(custom), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("AWS_ENDPOINT_URL must be http://HOST[:PORT] or https://HOST[:PORT]")
	}
	region := cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	if custom != "" {
		region = cmp.Or(region, "us-east-1") // saves asking, and other servers default to it
	}
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	b := &Bucket{name: u.Host, prefix: strings.Trim(u.Path, "/")}
	b.server = outage.NewServer(b.String(), endpoint, log)
	b.client, err = minio.New(endpoint.Host, &minio.Options{
		// The chain has no IAM provider, which would ask the instance-metadata address.
		Creds:      credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}),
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

func (b *Bucket) String() string { return "s3://" + path.Join(b.name, b.prefix) }

// Get returns an object's content in a sealed memory file, which the caller
// closes, or nil if there is no such object. An error has been logged.
func (b *Bucket) Get(ctx context.Context, name string) (*os.File, error) {
	return b.get(ctx, patient, name)
}

// GetSoon is Get with a short timeout, for a caller who can make the content itself.
func (b *Bucket) GetSoon(ctx context.Context, name string) (*os.File, error) {
	return b.get(ctx, hasty, name)
}

func (b *Bucket) get(ctx context.Context, policy outage.Policy, name string) (data *os.File, err error) {
	err = b.server.Do(ctx, policy, name, func(ctx context.Context) error {
		data, err = b.download(ctx, name)
		return err
	})
	if errors.Is(err, errDamaged) {
		b.damaged.Store(name, true)
	}
	return data, err
}

func (b *Bucket) download(ctx context.Context, name string) (*os.File, error) {
	body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, path.Join(b.prefix, name), minio.GetObjectOptions{})
	switch code := minio.ToErrorResponse(err).Code; {
	case code == minio.NoSuchKey:
		return nil, nil
	case code == minio.AccessDenied: // also S3's word for a miss, to those who may not list
		return nil, errors.New("the credentials are refused, or lack s3:ListBucket")
	case err != nil:
		return nil, explain(err)
	}
	defer body.Close()
	return mmap.Fill(func(f *os.File) error { return unpack(f, body, name) })
}

// Put uploads an object unless it is there already, and reports whether it did.
// An error from the server has been logged.
func (b *Bucket) Put(ctx context.Context, name string, data []byte) (sent bool, err error) {
	if _, damaged := b.damaged.Load(name); !damaged {
		present, err := b.has(ctx, name)
		if present || err != nil {
			return false, err
		}
	}
	object, err := pack(name, data)
	if err != nil {
		return false, err
	}
	err = b.server.Do(ctx, patient, name, func(ctx context.Context) error {
		_, err := b.client.PutObject(ctx, b.name, path.Join(b.prefix, name), bytes.NewReader(object), int64(len(object)),
			minio.PutObjectOptions{DisableMultipart: true})
		return explain(err)
	})
	if err != nil {
		return false, err
	}
	b.damaged.Delete(name)
	return true, nil
}

func (b *Bucket) has(ctx context.Context, name string) (present bool, err error) {
	err = b.server.Do(ctx, patient, name, func(ctx context.Context) error {
		_, err := b.client.StatObject(ctx, b.name, path.Join(b.prefix, name), minio.StatObjectOptions{})
		present = err == nil
		if status := minio.ToErrorResponse(err).StatusCode; status/100 == 4 && status != http.StatusTooManyRequests {
			return nil // if it was refused, the upload will say why
		}
		return explain(err)
	})
	return present, err
}

// explain names the cause, and leaves out the server's own text, which can quote a key.
func explain(err error) error {
	switch response := minio.ToErrorResponse(err); response.Code {
	case "":
		return err
	case minio.NoSuchBucket:
		return errors.New("the bucket does not exist")
	case minio.AccessDenied:
		return errors.New("the credentials are refused: they may be read-only")
	case minio.InvalidAccessKeyID, minio.SignatureDoesNotMatch, "ExpiredToken", "InvalidToken", "XAdminUserNotFound": // the last is Versity's
		return fmt.Errorf("the credentials are refused (%s)", response.Code)
	default:
		return fmt.Errorf("the server answered %d %.60q", response.StatusCode, response.Code)
	}
}
