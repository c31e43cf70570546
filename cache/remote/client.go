package remote

import (
	"cmp"
	"context"
	"log/slog"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/gsymfs/gsymfs/internal/outage"
)

// A client sends a bucket's requests to the right server and region, with current keys. It reads
// the AWS files at the first transfer, so that an answer from the local cache does not wait for them.
type client struct {
	name     string
	endpoint *url.URL // the variables', which outranks the profile's; or nil
	log      *slog.Logger
	login    *outage.Prerequisite
	keys     keyring

	mu     sync.Mutex // held by connect, which sets the next two
	server *outage.Server
	sdk    atomic.Pointer[s3.Client] // replaced when the bucket's region is learnt
}

func newClient(name string, endpoint *url.URL, log *slog.Logger) *client {
	return &client{name: name, endpoint: endpoint, log: log, login: outage.NewPrerequisite(name, "the credentials", log)}
}

// transfer is [outage.Server.Do], once there are credentials. The wait for them is
// kept apart, so that their source and the bucket are not blamed for each other's faults.
func (c *client) transfer(ctx context.Context, policy outage.Policy, object string, run func(context.Context) error) error {
	if err := c.login.Await(ctx, policy.Timeout, c.prepare); err != nil {
		return err
	}
	return c.server.Do(ctx, policy, object, run)
}

// request sends one request of a transfer. It does so again if the server says
// that the bucket is in another region, or that the keys are stale and there are newer ones.
func (c *client) request(ctx context.Context, send func(*s3.Client) error) error {
	sdk := c.sdk.Load()
	keys := c.keys.current()
	err := send(sdk)
	if region := regionOf(err); region != "" && region != sdk.Options().Region {
		sdk = s3.New(sdk.Options(), func(o *s3.Options) { o.Region = region })
		c.sdk.Store(sdk)
		err = send(sdk)
	}
	if !isStaleKey(err) {
		return err
	}
	c.keys.reject(keys)
	if err := c.keys.refresh(ctx); err != nil {
		return err
	}
	if c.keys.current() == keys {
		return err
	}
	return send(sdk)
}

func (c *client) isAnonymous() bool { return c.sdk.Load().Options().Credentials != &c.keys }

func (c *client) prepare(ctx context.Context) error {
	if err := c.connect(ctx); err != nil {
		return err
	}
	return c.keys.refresh(ctx)
}

// connect sets up the server and the SDK's client, unless that is done. It sends nothing.
func (c *client) connect(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.server != nil {
		return nil
	}
	settings, err := loadSettings(ctx)
	if err != nil {
		return err
	}
	endpoint, err := c.chooseEndpoint(settings)
	if err != nil {
		return err
	}
	amazon := &url.URL{Scheme: "https", Host: "s3.amazonaws.com"}
	c.server = outage.NewServer(c.name, cmp.Or(endpoint, amazon), rootsOf(settings), c.log)
	c.keys.use(settings.Credentials)
	c.sdk.Store(s3.NewFromConfig(settings, func(o *s3.Options) { c.configure(o, endpoint) }))
	return nil
}

// chooseEndpoint returns the server, or nil for Amazon's.
func (c *client) chooseEndpoint(settings aws.Config) (*url.URL, error) {
	if c.endpoint != nil {
		return c.endpoint, nil
	}
	return parseEndpoint(aws.ToString(s3.NewFromConfig(settings).Options().BaseEndpoint))
}

func (c *client) configure(o *s3.Options, endpoint *url.URL) {
	if !isAnonymous(o.Credentials) {
		o.Credentials = &c.keys
	}
	o.HTTPClient = smithyhttp.ClientDoFunc(c.server.RoundTrip)
	o.BaseEndpoint = nil
	if endpoint != nil {
		o.BaseEndpoint = new(endpoint.String())
		o.UsePathStyle = true
		o.EndpointOptions = s3.EndpointResolverOptions{} // the SDK refuses FIPS and dual-stack for any server but Amazon's
	}
	// Package outage retries too, so the SDK only repeats a request at once for a busy server.
	o.RetryMaxAttempts = 0
	o.Retryer = newRetryer(2)
	// An object has its own hash, and not every server knows Amazon's.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	o.APIOptions = append(o.APIOptions, leaveEncodingUnsigned)
}

// leaveEncodingUnsigned keeps the SDK from setting and signing Accept-Encoding,
// since a proxy that rewrites that header would break the signature.
func leaveEncodingUnsigned(stack *middleware.Stack) error {
	_, _ = stack.Finalize.Remove("DisableAcceptEncodingGzip") // it fails only if there is none
	return nil
}
