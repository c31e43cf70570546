// Package remote shares conversions between machines through an S3 bucket.
//
// An object's name follows from its content, so it is never changed, and its
// bytes carry a SHA-256 against damage. That proves nothing about who wrote it:
// whoever can write to the bucket decides the answers.
//
// A failed transfer is retried if that may help. A server that does not answer at
// all, or a source of credentials that gives none, is left alone for a minute,
// during which calls fail at once.
//
// A [Bucket] is safe for concurrent use.
package remote

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"path"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/outage"
)

var (
	// longPolicy waits as long as the AWS command line does. The SDK sends
	// each request up to twice, so a status such as 503 is met six times.
	longPolicy = outage.Policy{Timeout: time.Minute, Retries: 2}
	// shortPolicy waits about as long as converting a large binary takes.
	shortPolicy = outage.Policy{Timeout: 3 * time.Second, Retries: 1}
)

// A Bucket is a prefix in an S3 bucket.
type Bucket struct {
	client *client
	name   string
	prefix string

	damaged sync.Map // names of objects that Put should replace
}

// String returns the bucket's URL, as s3://BUCKET/PREFIX.
func (b *Bucket) String() string { return "s3://" + path.Join(b.name, b.prefix) }

// key returns an object's full name in the bucket.
func (b *Bucket) key(name string) *string { return new(path.Join(b.prefix, name)) }

// Get returns an object's content in a sealed memory file, which the caller
// closes, or nil and no error if there is no such object. An error has been logged.
func (b *Bucket) Get(ctx context.Context, name string) (*os.File, error) {
	return b.get(ctx, longPolicy, name)
}

// GetSoon is Get with a short timeout, for a caller who can make the content itself.
func (b *Bucket) GetSoon(ctx context.Context, name string) (*os.File, error) {
	return b.get(ctx, shortPolicy, name)
}

func (b *Bucket) get(ctx context.Context, policy outage.Policy, name string) (f *os.File, err error) {
	err = b.client.transfer(ctx, policy, name, func(ctx context.Context) error {
		f, err = b.download(ctx, name)
		return err
	})
	if errors.Is(err, errDamaged) {
		b.damaged.Store(name, true)
	}
	return f, err
}

func (b *Bucket) download(ctx context.Context, name string) (*os.File, error) {
	var object *s3.GetObjectOutput
	err := b.client.request(ctx, func(sdk *s3.Client) (err error) {
		object, err = sdk.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: b.key(name)})
		return err
	})
	switch code := codeOf(err); {
	case code == codeNoSuchKey:
		return nil, nil
	case code == codeAccessDenied && b.client.isAnonymous():
		return nil, errUnsigned
	case code == codeAccessDenied: // also S3's word for a miss, to those who may not list
		return nil, errors.New("the credentials are refused, or lack s3:ListBucket")
	case err != nil:
		return nil, explain(err)
	}
	defer object.Body.Close()
	return mmap.Fill(func(f *os.File) error { return unpack(f, object.Body, name) })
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
	err = b.client.transfer(ctx, longPolicy, name, func(ctx context.Context) error { return b.upload(ctx, name, object) })
	if err != nil {
		return false, err
	}
	b.damaged.Delete(name)
	return true, nil
}

func (b *Bucket) upload(ctx context.Context, name string, object []byte) error {
	err := b.client.request(ctx, func(sdk *s3.Client) error {
		_, err := sdk.PutObject(ctx, &s3.PutObjectInput{Bucket: &b.name, Key: b.key(name), Body: bytes.NewReader(object)})
		return err
	})
	if codeOf(err) == codeAccessDenied && b.client.isAnonymous() {
		return errUnsigned
	}
	return explain(err)
}

func (b *Bucket) has(ctx context.Context, name string) (present bool, err error) {
	err = b.client.transfer(ctx, longPolicy, name, func(ctx context.Context) error {
		err := b.client.request(ctx, func(sdk *s3.Client) error {
			_, err := sdk.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: b.key(name)})
			return err
		})
		present = err == nil
		status := responseOf(err).StatusCode
		if status/100 == 4 && status != http.StatusTooManyRequests {
			return nil // it is absent, or else the upload will say why it is refused
		}
		return explain(err)
	})
	return present, err
}
