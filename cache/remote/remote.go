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
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"log/slog"
	"net/url"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/outage"
)

// maxObject bounds what an object unpacks to: a GSYM's 4 GiB, and its facts.
const maxObject = 5 << 30

// A Bucket is a prefix in an S3 bucket.
type Bucket struct {
	client       *minio.Client
	name, prefix string
	log          *slog.Logger
	// Read-only credentials must not stop reads, nor one damaged object uploads.
	reads, writes, contents outage.Guard

	damaged    sync.Map // names of objects that Put should replace
	warnDenied sync.Once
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
	client, err := minio.New(endpoint.Host, &minio.Options{
		// The chain has no IAM provider, which would ask the instance-metadata address.
		Creds:      credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}}),
		Secure:     endpoint.Scheme == "https",
		Region:     region,
		MaxRetries: 2,
	})
	if err != nil {
		return nil, fmt.Errorf("AWS_ENDPOINT_URL: %w", err)
	}
	b := &Bucket{client: client, name: u.Host, prefix: strings.Trim(u.Path, "/"), log: log}
	b.reads = outage.Guard{Server: b.String(), Patience: 4 * time.Second, Log: log}
	b.writes = outage.Guard{Server: b.String() + " (uploads)", Patience: 8 * time.Second, Log: log}
	b.contents = outage.Guard{Server: b.String(), Patience: time.Hour, Log: log} // reads watches the time
	return b, nil
}

func (b *Bucket) String() string { return "s3://" + path.Join(b.name, b.prefix) }

// An object is the SHA-256 of its name and its compressed bytes, then those bytes, in zstd.
func newSum(name string) hash.Hash {
	sum := sha256.New()
	sum.Write(append([]byte(name), 0))
	return sum
}

// Get returns an object's content, which the caller releases. It returns nil if
// there is none, or if the server fails, which it logs.
func (b *Bucket) Get(ctx context.Context, name string) (data *mmap.Sealed) {
	_ = b.contents.Do(ctx, func(ctx context.Context, _ *outage.Progress) (damage error) {
		if data, damage = b.get(ctx, name); damage != nil {
			b.damaged.Store(name, true)
			return fmt.Errorf("it sent wrong bytes for %s: %w", name, damage)
		}
		return nil
	})
	return data
}

func (b *Bucket) get(ctx context.Context, name string) (data *mmap.Sealed, damage error) {
	_ = b.reads.Do(ctx, func(ctx context.Context, progress *outage.Progress) error {
		body, _, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, path.Join(b.prefix, name), minio.GetObjectOptions{})
		switch minio.ToErrorResponse(err).Code {
		case minio.NoSuchKey:
			return nil
		case minio.AccessDenied: // S3's word for a miss, to those who may not list
			b.warnDenied.Do(func() {
				b.log.Warn("the remote cache denies access: the credentials are refused, or lack s3:ListBucket", "server", b.String())
			})
			return nil
		}
		if err != nil {
			return explain(err)
		}
		defer body.Close()
		transfer := &errorReader{Reader: io.TeeReader(body, progress)}
		data, err = mmap.Fill(func(f *os.File) error { return unpack(f, transfer, name) })
		if transfer.err == nil {
			damage = err
		}
		return transfer.err
	})
	return data, damage
}

// An errorReader tells a failure of the network from one of the content.
type errorReader struct {
	io.Reader
	err error
}

func (r *errorReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}

func unpack(into io.Writer, from io.Reader, name string) error {
	var want [sha256.Size]byte
	if _, err := io.ReadFull(from, want[:]); err != nil {
		return err
	}
	sum := newSum(name)
	r, err := zstd.NewReader(io.TeeReader(from, sum), zstd.WithDecoderMaxWindow(64<<20), zstd.IgnoreChecksum(true))
	if err != nil {
		return err
	}
	defer r.Close()
	if n, err := io.CopyBuffer(struct{ io.Writer }{into}, io.LimitReader(r, maxObject), make([]byte, 256<<10)); err != nil {
		return err
	} else if n == maxObject || !bytes.Equal(sum.Sum(nil), want[:]) {
		return errors.New("its hash does not match")
	}
	return nil
}

// Put uploads an object unless it is there already, and reports whether it did.
func (b *Bucket) Put(ctx context.Context, name string, data []byte) (sent bool, err error) {
	key, present := path.Join(b.prefix, name), false
	// Asking through the readers' guard means that an outage is not waited for twice.
	err = b.reads.Do(ctx, func(ctx context.Context, _ *outage.Progress) error {
		_, err := b.client.StatObject(ctx, b.name, key, minio.StatObjectOptions{})
		if present = err == nil; present || minio.ToErrorResponse(err).StatusCode/100 == 4 {
			return nil // if it was refused, the upload will say why
		}
		return explain(err)
	})
	if _, damaged := b.damaged.LoadAndDelete(name); err != nil || present && !damaged {
		return false, err
	}
	object, err := pack(name, data)
	if err != nil {
		return false, err
	}
	err = b.writes.Do(ctx, func(ctx context.Context, progress *outage.Progress) error {
		_, err := b.client.PutObject(ctx, b.name, key, bytes.NewReader(object), int64(len(object)),
			minio.PutObjectOptions{DisableMultipart: true, Progress: progressReader{progress}})
		return explain(err)
	})
	return err == nil, err
}

func pack(name string, data []byte) ([]byte, error) {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	object, sum := w.EncodeAll(data, make([]byte, sha256.Size, sha256.Size+len(data)/2)), newSum(name)
	sum.Write(object[sha256.Size:])
	sum.Sum(object[:0])
	return object, nil
}

// A progressReader is how minio reports bytes sent: by reading them into it.
type progressReader struct{ io.Writer }

func (p progressReader) Read(b []byte) (int, error) { return p.Write(b) }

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
