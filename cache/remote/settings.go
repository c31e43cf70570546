package remote

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go/logging"

	"github.com/gsymfs/gsymfs/internal/outage"
)

// defaultRegion is what servers other than Amazon's expect. Amazon's names the right one.
const defaultRegion = "us-east-1"

var errNoMetadata = errors.New("the profile asks for instance metadata, which gsymfs does not use")

// loadSettings reads the AWS variables and files, and sends nothing.
func loadSettings(ctx context.Context) (aws.Config, error) {
	// The SDK asks for credentials outside its caller's context, so only this timeout ends such a request.
	services := awshttp.NewBuildableClient().WithTimeout(outage.ConnectTimeout)
	settings, err := config.LoadDefaultConfig(ctx,
		config.WithDefaultRegion(defaultRegion),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(services),
		config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = services }),
		config.WithRetryer(func() aws.Retryer { return newRetryer(4) }),
		config.WithEC2IMDSClientEnableState(imds.ClientDisabled),
		config.WithEC2RoleCredentialOptions(func(o *ec2rolecreds.Options) { o.Client = noMetadata{} }),
	)
	if err != nil {
		return settingsWithoutProfile(err)
	}
	if aws.IsCredentialsProvider(settings.Credentials, new(ec2rolecreds.Provider)) {
		settings.Credentials = aws.AnonymousCredentials{} // in place of the SDK's last resort
	}
	return settings, nil
}

// settingsWithoutProfile stands in for settings that did not load. Keys in the variables are
// enough, so then a profile that is absent or unusable, and meant for other tools, is no fault.
func settingsWithoutProfile(cause error) (aws.Config, error) {
	variables, _ := config.NewEnvConfig() // what is used here is read before anything that can fail
	// To go on without a bundle would be to trust other authorities. The SDK has no type for a bad one.
	needsBundle := variables.CustomCABundle != "" || has[*fs.PathError](cause) || strings.Contains(cause.Error(), "CA bundle")
	if variables.CustomCABundle != "" && has[*fs.PathError](cause) {
		return aws.Config{}, fmt.Errorf("read the AWS settings, with AWS_CA_BUNDLE: %w", cause)
	}
	if has[config.AssumeRoleTokenProviderNotSetError](cause) && !variables.Credentials.HasKeys() {
		return aws.Config{}, errors.New("the profile has mfa_serial, and gsymfs cannot ask for a code; export its session's keys")
	}
	if needsBundle || !variables.Credentials.HasKeys() {
		return aws.Config{}, fmt.Errorf("read the AWS settings: %w", cause)
	}
	keys := credentials.StaticCredentialsProvider{Value: variables.Credentials}
	return aws.Config{Region: cmp.Or(variables.Region, defaultRegion), Credentials: keys}, nil
}

// rootsOf returns the authorities in the settings' CA bundle, or nil for the system's.
func rootsOf(settings aws.Config) *x509.CertPool {
	services, ok := settings.HTTPClient.(*awshttp.BuildableClient)
	if !ok {
		return nil
	}
	return services.GetTransport().TLSClientConfig.RootCAs
}

// newRetryer repeats a request almost at once, and never after a timeout.
func newRetryer(attempts int) aws.Retryer {
	notAfterTimeout := retry.IsErrorRetryableFunc(func(err error) aws.Ternary {
		if isTimeout(err) {
			return aws.FalseTernary
		}
		return aws.UnknownTernary
	})
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts = attempts
		o.MaxBackoff = 200 * time.Millisecond
		o.RateLimiter = ratelimit.None
		o.Retryables = append([]retry.IsErrorRetryable{notAfterTimeout}, o.Retryables...)
	})
}

func isTimeout(err error) bool {
	request, ok := errors.AsType[*url.Error](err)
	return ok && request.Timeout()
}

// noMetadata stands in for instance metadata, so that a profile that names it gets a clear error.
type noMetadata struct{}

func (noMetadata) GetMetadata(context.Context, *imds.GetMetadataInput, ...func(*imds.Options)) (*imds.GetMetadataOutput, error) {
	return nil, errNoMetadata
}
